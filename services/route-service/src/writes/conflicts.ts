import {
  describeRef,
  isClusterMatter,
  type ObjectRef,
  type Steps,
  type World,
  WriteConflict,
} from '@toolplane/model'
import { ApiProblem } from '../http/problems.ts'
import type { RequestedEdit } from './requested.ts'

/** Changes in other namespaces do not count, or one busy tenant could keep another from ever applying a plan. */
export function refuseStalePlan(world: World, refs: ObjectRef[], plannedAt?: number): void {
  if (plannedAt === undefined) return
  const latest = refs.some((ref) => isClusterMatter(ref) || ref.kind === 'ToolServer')
    ? world.revision
    : refs.reduce((last, ref) => Math.max(last, world.changedAt(ref.namespace)), world.changedAt(''))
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
