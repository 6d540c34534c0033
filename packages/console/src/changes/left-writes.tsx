import { useQuery } from '@tanstack/react-query'
import { useEffect } from 'react'
import { present } from '../data/query-client.ts'
import { useSession } from '../session/session.ts'
import { Sentence, Wrappable } from '../ui/text.tsx'
import { forgetWrites, isAnySending, isSettled, type SentWrite, useSentWrites } from './sent-writes.ts'

function useVerdict(write: SentWrite): [tone: string, verdict: string] {
  const { client } = useSession()
  const { key, sending, refusal } = write
  // It is asked again at each revision, since the request may still be on its way.
  const { data } = useQuery({
    queryKey: [present, 'sent write', key],
    queryFn: ({ signal }) => client.revisions({ idempotencyKey: key, signal }),
    enabled: !sending && !isSettled(write),
  })
  const revision = write.revision ?? data?.items[0]?.revision
  if (revision !== undefined) return ['good', `It is stored as revision ${revision}`]
  if (refusal !== undefined) return ['bad', 'Nothing was changed']
  return data ? ['bad', 'It has not been stored'] : ['warn', 'It is not yet known whether this was stored']
}

function LeftWrite({ write }: { write: SentWrite }) {
  const [tone, verdict] = useVerdict(write)
  return (
    <li className="card">
      <div className={`notice ${tone} spread`} role={tone === 'bad' ? 'alert' : 'status'}>
        <div>
          <strong>{verdict}</strong>
          <p>
            You asked to <Wrappable>{write.asked}</Wrappable>.
          </p>
          {write.refusal && (
            <p className="lines">
              <Sentence>{write.refusal}</Sentence>
            </p>
          )}
        </div>
        {!write.sending && (
          <button type="button" onClick={() => forgetWrites(({ key }) => key === write.key)}>
            Dismiss
          </button>
        )}
      </div>
    </li>
  )
}

/** Shows their sender what became of writes that have no panel any more, until each is dismissed. */
export function LeftWrites({ floating }: { floating?: boolean }) {
  const { subject } = useSession().identity
  const writes = useSentWrites().filter(({ sender, inPanel }) => sender === subject && !inPanel)
  useEffect(() => forgetWrites(({ sender }) => sender !== subject), [subject])
  useEffect(() => {
    // A write is sent again only for as long as the page lives.
    const hold = (leaving: Event) => isAnySending() && leaving.preventDefault()
    addEventListener('beforeunload', hold)
    return () => removeEventListener('beforeunload', hold)
  }, [])
  return (
    writes.length > 0 && (
      <ul className={`${floating ? 'left-writes' : 'changes'} stack tight`} aria-label="Your earlier changes">
        {writes.map((write) => (
          <LeftWrite key={write.key} write={write} />
        ))}
      </ul>
    )
  )
}
