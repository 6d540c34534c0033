import type { Change, Stored } from '@toolplane/model'
import { subjectsOf } from '@toolplane/model/state/terms'
import { difference, isEqual } from 'es-toolkit'

const listingKinds: string[] = ['ToolGrant', 'AgentGrant', 'Team']

const terms = ({ spec, expired }: Stored) => ({ ...spec, expired, subjects: undefined, members: undefined })

/** Whether a change only deletes a grant or a team, or takes subjects out of one. */
export function isRevocation({ kind, before, after }: Change): boolean {
  if (!listingKinds.includes(kind) || !before) return false
  if (!after) return true
  return (
    isEqual(terms(before), terms(after)) && difference(subjectsOf(after), subjectsOf(before)).length === 0
  )
}
