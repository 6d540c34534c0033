import {
  describeRef,
  isClusterMatter,
  type ObjectRef,
  type Steps,
  subjectsOf,
  type World,
  WriteConflict,
} from '@toolplane/model'
import { isSubset } from 'es-toolkit'
import { ApiProblem } from '../http/problems.ts'
import type { RequestedEdit } from './requested.ts'

/** No other change can make such an edit give access, or spare its subjects. */
const onlyBlocks = ({ objects }: World, { ref, object }: RequestedEdit): boolean =>
  object?.kind === 'Block' && isSubset(subjectsOf(object), subjectsOf(objects.find(ref)))

/** Changes in other namespaces do not count, or one busy tenant could keep another from ever applying a plan. */
function lastBearingOn(world: World, edits: RequestedEdit[], own: ObjectRef[]): number {
  const refs = [...edits.map(({ ref }) => ref), ...own]
  if (own.length === 0 && edits.length > 0 && edits.every((edit) => onlyBlocks(world, edit)))
    return refs.reduce((last, ref) => Math.max(last, world.objects.find(ref)?.revision ?? 0), 0)
  if (refs.some((ref) => isClusterMatter(ref) || ref.kind === 'ToolServer')) return world.revision
  return refs.reduce((last, ref) => Math.max(last, world.changedAt(ref.namespace)), world.changedAt(''))
}

export function refuseStalePlan(
  world: World,
  edits: RequestedEdit[],
  own: ObjectRef[],
  plannedAt?: number,
): void {
  if (plannedAt === undefined) return
  const latest = lastBearingOn(world, edits, own)
  if (latest <= plannedAt && plannedAt <= world.revision) return
  throw new ApiProblem(
    409,
    'changed-since-read',
    `the plan made at revision ${plannedAt} is out of date; plan again`,
  )
}

export function* withConflictsAsProblems<Result>(attempt: Steps<Result>): Steps<Result> {
  try {
    return yield* attempt
  } catch (error) {
    if (!(error instanceof WriteConflict)) throw error
    const { edit, conflict, message } = error
    const object = describeRef(edit.ref)
    const errors = [{ document: (edit as RequestedEdit).document, object, message }]
    const code = conflict === 'manager' ? 'other-manager' : 'changed-since-read'
    throw new ApiProblem(conflict === 'precondition' ? 412 : 409, code, `${object} ${message}`, { errors })
  }
}
