import { useQuery } from '@tanstack/react-query'
import { describeRef } from '@toolplane/model/schemaless'
import { createContext, type ReactNode, useCallback, useState } from 'react'
import { counted } from '../ui/text.tsx'
import type { Outcome } from './plan.tsx'
import { WriteFailure } from './write-failure.tsx'

export interface SentWrite {
  key: string
  plan: Outcome
  answer: Promise<Outcome>
}

/** Takes a write whose panel closes before its outcome is known. */
export const LeaveWrite = createContext((_: SentWrite) => {})

function describe({ changes: [first, ...others] }: Outcome): string {
  const more = others.length > 0 ? `, and ${counted(others.length, 'other change')}` : ''
  return first ? `${first.action} ${describeRef({ ...first, namespace: first.namespace ?? '' })}${more}` : ''
}

function LeftWrite({ write: { key, plan, answer }, dismiss }: { write: SentWrite; dismiss(): void }) {
  const { data, error, isPending } = useQuery({
    queryKey: ['left write', key],
    queryFn: () => answer,
    retry: false,
    staleTime: 'static',
  })
  return (
    <li className="card stack tight">
      <p>You asked to {describe(plan)}.</p>
      {isPending && <p className="notice warn">It is not yet known whether this was stored.</p>}
      {data && <p className="notice good">It is stored as revision {data.revision}.</p>}
      {error && <WriteFailure error={error} />}
      {!isPending && (
        <button type="button" onClick={dismiss}>
          Dismiss
        </button>
      )}
    </li>
  )
}

/** Shows what became of such writes, on every page, until each is dismissed. */
export function LeftWrites({ children }: { children: ReactNode }) {
  const [writes, setWrites] = useState<SentWrite[]>([])
  const leave = useCallback((write: SentWrite) => setWrites((others) => [...others, write]), [])
  return (
    <LeaveWrite value={leave}>
      {children}
      {writes.length > 0 && (
        <ul className="left-writes stack tight" aria-label="Your earlier changes" aria-live="polite">
          {writes.map((write) => (
            <LeftWrite
              key={write.key}
              write={write}
              dismiss={() => setWrites(writes.filter((other) => other !== write))}
            />
          ))}
        </ul>
      )}
    </LeaveWrite>
  )
}
