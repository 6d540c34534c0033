import { isCaller, limits } from '@toolplane/model/schemaless'
import { uniq } from 'es-toolkit'
import { useMayChange } from '../session/session.ts'
import { PanelLink } from '../ui/links.tsx'
import { Name, Wrappable } from '../ui/text.tsx'
import { type Hold, isOfBlocks, type Place } from './holds.ts'

interface Props {
  holds: Hold[]
  place: Place
  /** With a link to what would end each subject's. */
  offer?: boolean
}

/** What a revoke or a lift leaves in place. */
export function Remaining({ holds, place, offer }: Props) {
  const mayBlock = useMayChange()
  if (holds.length === 0) return null
  const ofBlocks = isOfBlocks(place)
  const shown = holds.slice(0, limits.namesPerMessage)
  function linkFor(subject: string) {
    if (holds.some((hold) => hold.listing?.subject === subject))
      return (
        <PanelLink key={subject} panel={ofBlocks ? 'unblock' : 'revoke'} args={{ subject, ...place }}>
          {ofBlocks ? 'Lift' : 'Revoke'} the rest for <Name>{subject}</Name>
        </PanelLink>
      )
    if (ofBlocks || !mayBlock || !isCaller(subject)) return null
    return (
      <PanelLink key={subject} panel="block" args={{ subject }}>
        Block <Name>{subject}</Name> everywhere
      </PanelLink>
    )
  }
  return (
    <section className="notice warn stack tight" aria-label="What remains">
      <strong>{ofBlocks ? 'A Block remains' : 'Access remains'}</strong>
      {shown.map(({ sentence }) => (
        <p key={sentence}>
          <bdi>
            <Wrappable>{sentence}</Wrappable>
          </bdi>
        </p>
      ))}
      {holds.length > shown.length && <p>And {holds.length - shown.length} more.</p>}
      {offer && (
        <div className="row wrapping">
          {uniq(shown.map(({ subject, listing }) => listing?.subject ?? subject)).map(linkFor)}
        </div>
      )}
    </section>
  )
}
