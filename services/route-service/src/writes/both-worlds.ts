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

/** For a write that is stored. `since` is all that has moved the world from where the write found it. */
export function* lookingBack(
  world: World,
  revision: number,
  changes: Change[],
  since: Effect[],
): Steps<BothWorlds> {
  const before = new World(world)
  const undoing = since.flatMap((effect) => effect.changes).reverse()
  before.revision = revision - 1
  for (const some of chunk(undoing, changesPerStep)) {
    before.apply(
      revision - 1,
      some.map((change) => ({ ...refOf(change), after: change.before })),
    )
    yield
  }
  const [effect] = since
  // Nearly always, and then no route is resolved a second time.
  const isAllThatHappened = effect && world.revision === revision && undoing.length === changes.length
  return isAllThatHappened ? { before, after: world, effect } : lookingAhead(before, changes)
}
