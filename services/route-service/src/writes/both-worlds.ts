import type { Trial } from '@toolplane/audit'
import { type Change, type Effect, type Steps, World } from '@toolplane/model'

/** The world before and after a write. Forks copy nothing, and hold only until the real world moves on. */
export type BothWorlds = Pick<Trial, 'before' | 'after' | 'effect'>

export function* lookingAhead(before: World, changes: Change[]): Steps<BothWorlds> {
  const after = new World(before)
  return { before, after, effect: yield* after.applyInSteps(before.revision + 1, changes) }
}

/** The world as a revision found it. `since` is all that has moved it from there, and may go on past it. */
export function* worldBefore(world: World, revision: number, since: Change[]): Steps<World> {
  const before = new World(world)
  const undoing = since.map(({ kind, namespace, name, before }) => ({ kind, namespace, name, after: before }))
  yield* before.applyInSteps(revision - 1, undoing.reverse())
  return before
}

/** For a write that has just been stored. */
export function* lookingBack(
  world: World,
  revision: number,
  changes: Change[],
  since: Effect[],
): Steps<BothWorlds> {
  const undoing = since.flatMap((effect) => effect.changes)
  const before = yield* worldBefore(world, revision, undoing)
  const [effect] = since
  // Nearly always, and then no route is resolved a second time.
  const isAllThatHappened = effect && world.revision === revision && undoing.length === changes.length
  return isAllThatHappened ? { before, after: world, effect } : yield* lookingAhead(before, changes)
}
