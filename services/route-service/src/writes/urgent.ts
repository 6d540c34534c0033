import { holdingsOf, waysOf } from '@toolplane/audit'
import {
  type Change,
  describeRef,
  type Edit,
  type Effect,
  refOf,
  type Steps,
  type Stored,
  someOf,
  type World,
} from '@toolplane/model'
import { difference } from 'es-toolkit'
import { ApiProblem } from '../http/problems.ts'

const mostEdits = 100

function onlyTakeAway(changes: Change[]): boolean {
  const { gained, lost } = waysOf(changes)
  return lost && !gained
}

/** Whether a write is small and only takes access away, as a Block or a revocation does. It decides only who goes first. */
export const isUrgent = ({ objects }: World, edits: Edit[]): boolean =>
  edits.length <= mostEdits &&
  onlyTakeAway(
    edits.map(({ ref, object }) => ({ ...refOf(ref), before: objects.find(ref), after: object as Stored })),
  )

/** The object, and who lost by it, since the same grant may come back under another name. */
function lossesOf(change: Change): string[] {
  const held = holdingsOf(change.before)
  const ended = difference(held, holdingsOf(change.after))
  return [describeRef(change), ...(ended.length > 0 ? ended : held)]
}

/** A revocation that was let through first would otherwise be undone by a write that was sent before it. */
export function* refuseGivingBack(overtaking: Effect[], changes: Change[]): Steps<void> {
  if (overtaking.length === 0) return
  const taken = new Set<string>()
  for (const change of overtaking.flatMap((effect) => effect.changes)) {
    if (onlyTakeAway([change])) for (const key of lossesOf(change)) taken.add(key)
    yield
  }
  const givenBack: string[] = []
  for (const change of changes) {
    const object = describeRef(change)
    const keys = [object, ...difference(holdingsOf(change.after), holdingsOf(change.before))]
    if (keys.some((key) => taken.has(key)) && waysOf([change]).gained) givenBack.push(object)
    yield
  }
  if (givenBack.length === 0) return
  throw new ApiProblem(
    409,
    'changed-since-read',
    `access was taken away in ${someOf(givenBack)} while this write was under way, and it could give that back; nothing is stored, so plan again`,
  )
}
