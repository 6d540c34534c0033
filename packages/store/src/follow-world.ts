import { type Bus, changeChannel } from '@toolplane/events'
import { type Effect, type Revision, World } from '@toolplane/model'
import { type Logger, startWorker } from '@toolplane/service-kit'
import type { Database, Queries } from './database.ts'
import { assertSchemaCurrent } from './migrate.ts'
import { type Head, readHead } from './queries/head.ts'
import { readRevisions } from './queries/read-revisions.ts'
import { readSnapshot } from './queries/read-snapshot.ts'
import { isAbridged } from './queries/whole-changes.ts'

export interface WorldFollower {
  /** Empty until `loaded`. */
  readonly world: World
  loaded(): boolean
  /** The id of a recent revision. After a restore from backup, a number alone may mean two. */
  idOf(revision: number): string | undefined
  /** Resolves when the world is at least as new as the database was on the call. */
  catchUp(db?: Queries, head?: Head): Promise<World>
  /** Takes a revision, if it is the next one. */
  advance(revision: Pick<Revision, 'number' | 'id' | 'parentId' | 'changes' | 'traceparent'>): boolean
  stop(): Promise<void>
}

/** `reloaded`: the world was read afresh, at start or after a restore, and its revision may have gone down. */
export type WorldListener = (world: World, effect: Effect, reloaded: boolean, traceparent?: string) => void

const pollEveryMs = 1000
const longestReplay = 500
const idsKept = 1000

/** Keeps a world current from change events. On a gap, a masked event or a timer, it asks Postgres instead. */
export function followWorld(
  { database, bus, log }: { database: Database; bus: Bus; log: Logger },
  listener: WorldListener,
): WorldFollower {
  const world = new World()
  let revisionId: string | undefined
  const ids = new Map<number, string>()

  const advance: WorldFollower['advance'] = ({ number, id, parentId, changes, traceparent }) => {
    if (parentId !== revisionId) return false
    revisionId = id
    ids.set(number, id).delete(number - idsKept)
    listener(world, world.apply(number, changes), false, traceparent)
    return true
  }

  async function reload(db: Queries): Promise<void> {
    const from = revisionId
    await assertSchemaCurrent(db)
    const snapshot = await readSnapshot(db)
    if (revisionId !== from) return
    revisionId = snapshot.revisionId
    ids.clear()
    ids.set(snapshot.revision, revisionId)
    listener(world, world.replace(snapshot.revision, snapshot.objects), true)
  }

  // There is no lock, since a writer calls this inside its transaction. Each step checks that it is still next.
  async function catchUp(db = database.db, locked?: Head): Promise<World> {
    for (;;) {
      const from = revisionId
      const head = locked ?? (await readHead(db))
      if (head.revisionId === from) return world
      if (revisionId !== from) continue
      const behind = head.revision - world.revision
      if (from && behind > 0 && behind <= longestReplay) {
        const revisions = await readRevisions(db, world.revision, longestReplay, { withBefore: false })
        for (const revision of revisions) advance(revision)
        if (revisionId !== from && world.revision >= head.revision) return world
      }
      if (revisionId === from) await reload(db)
    }
  }

  const poller = startWorker({ task: 'read changes from Postgres', log, everyMs: pollEveryMs }, async () => {
    await catchUp()
  })
  const unsubscribe = bus.subscribe(changeChannel, ({ data, traceparent }) => {
    if (data.revisionId === revisionId) return
    const whole =
      data.parts === 1 &&
      !data.masked &&
      // The relay of 0.1.0 publishes rows of history as they are stored.
      !data.changes.some(({ after }) => isAbridged(after)) &&
      advance({ ...data, number: data.revision, id: data.revisionId, traceparent })
    if (!whole) poller.wake()
  })

  return {
    world,
    loaded: () => revisionId !== undefined,
    idOf: (revision) => ids.get(revision),
    catchUp,
    advance,
    stop() {
      unsubscribe()
      return poller.stop()
    },
  }
}
