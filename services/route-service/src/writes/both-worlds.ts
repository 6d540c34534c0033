import type { Trial } from '@toolplane/audit'
import { type Change, type Effect, refOf, type Steps, World } from '@toolplane/model'
import { chunk } from 'es-toolkit'

const changesPerStep = 1000

/** The world before and after a write. Forks copy nothing, and hold only until the real world moves on. */
export type BothWorlds = Pick<Trial, 'before' | 'after' | 'effect'>

export function lookingAhead(before: World, changes: Change[]): BothWorlds {
  const after = new World(before)
  return { before, after, effect: after.apply(before.revision + 1, changes) }
}

/** The world as a revision found it. `since` is all that has moved it from there, and may go on past it. */
export function* worldBefore(world: World, revision: number, since: Change[]): Steps<World> {
  const before = new World(world)
  before.revision = revision - 1
  for (const some of chunk(since.toReversed(), changesPerStep)) {
    before.apply(
      revision - 1,
      some.map((change) => ({ ...refOf(change), after: change.before })),
    )
    yield
  }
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
  return isAllThatHappened ? { before, after: world, effect } : lookingAhead(before, changes)
}
