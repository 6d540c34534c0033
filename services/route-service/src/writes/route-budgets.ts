import { type Manager, overRouteBudgets, type Steps, type World } from '@toolplane/model'
import { type RequestedEdit, refuseAny, withdrawAny } from './requested.ts'

/** Refuses a write that overloads a route. A cluster cannot take a refusal, so there the object is withdrawn. */
export function* withinRouteBudgets(
  world: World,
  edits: RequestedEdit[],
  manager: Manager,
  now: Date,
): Steps<RequestedEdit[]> {
  const objections = Array.from(yield* overRouteBudgets(world, edits, now), ([edit, message]) => ({
    edit,
    field: edit.ref.kind === 'ToolRoute' ? 'spec.toolFilter' : 'spec',
    message,
  }))
  if (manager !== 'kubernetes') refuseAny(objections)
  return withdrawAny(edits, objections, ({ message }) => ({ reason: 'Invalid', message }))
}
