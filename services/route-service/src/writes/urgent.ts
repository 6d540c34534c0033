import { waysOf } from '@toolplane/audit'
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
import { groupBy } from 'es-toolkit'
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

/** A revocation that was let through first would otherwise be undone by a write that was sent before it. */
export function* refuseGivingBack(overtaking: Effect[], changes: Change[]): Steps<void> {
  if (overtaking.length === 0) return
  const earlier = groupBy(
    overtaking.flatMap((effect) => effect.changes),
    describeRef,
  )
  const givenBack: string[] = []
  for (const change of changes) {
    const object = describeRef(change)
    if (earlier[object]?.some((one) => onlyTakeAway([one])) && waysOf([change]).gained) givenBack.push(object)
    yield
  }
  if (givenBack.length === 0) return
  throw new ApiProblem(
    409,
    'changed-since-read',
    `access was taken away in ${someOf(givenBack)} while this write was under way, and it could give that back; nothing is stored, so plan again`,
  )
}
