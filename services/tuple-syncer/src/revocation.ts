import { type Change, type Stored, subjectsOf, traitsOf } from '@toolplane/model'
import { difference, isEqual } from 'es-toolkit'

const terms = ({ spec, expired }: Stored) => ({ ...spec, expired, subjects: undefined, members: undefined })

/** Whether a change only deletes a grant or a team, or takes subjects out of one. */
export function isRevocation({ kind, before, after }: Change): boolean {
  const { gives, defines } = traitsOf(kind)
  if ((gives !== 'access' && defines !== 'team') || !before) return false
  if (!after) return true
  return (
    isEqual(terms(before), terms(after)) && difference(subjectsOf(after), subjectsOf(before)).length === 0
  )
}

/** What one pass does to a scope's tuples, for all of its revisions together. */
export interface Movement {
  added: boolean
  addedExpiring: boolean
  removed: boolean
}

/**
 * Whether a revision is in force once its scopes are narrowed, so that it can overtake what waits to be added. All that
 * a revocation can add is a tuple that another grant gives for a shorter time; other additions are another revision's.
 */
export function needsNoWidening(revokes: (() => boolean) | undefined, scopes: Movement[]): boolean {
  const any = (what: keyof Movement) => scopes.some((scope) => scope[what])
  const mayAdd = () => any('added') && (any('addedExpiring') || !revokes?.())
  return any('removed') && !mayAdd()
}
