import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Change, Revision, Steps, World } from '@toolplane/model'
import { inSteps } from '@toolplane/service-kit/in-steps'
import {
  appendRevision,
  askForWay,
  type Database,
  isWayAsked,
  limitIdleTime,
  lockHead,
  readClock,
  recordSetBack,
  type WorldFollower,
} from '@toolplane/store'
import { spendWriteKey, type WriteKey } from '@toolplane/store/queries/write-keys'
import pLimit from 'p-limit'

export interface Author {
  actor: string
  reason?: string
  traceparent?: string
  /** It makes one revision at most. A second commit with it throws. */
  writeKey?: WriteKey
}

/** Toolplane's own writes. No subject starts with `system:`, so no one can pose as them. */
export const systemAuthor = (job: string, reason?: string): Author => ({ actor: `system:${job}`, reason })

type Decide = (world: World, now: Date) => Change[] | Steps<Change[]>

interface CommitOptions {
  /**
   * Takes seconds. Such writes go one at a time, so that any other waits for one of them at most. One that meets an
   * urgent write is rolled back and decided again after it.
   */
  bulk?: boolean
  /** Takes access away, and is small. */
  urgent?: boolean
}

export interface Writer {
  /**
   * `decide` sees the newest world while every other writer waits. If it throws, nothing is stored.
   * Gives the new revision, or the current one when there were no changes.
   */
  commit(author: Author, decide: Decide, options?: CommitOptions): Promise<number>
  /** Gives this replica's newest revision once, which saves the relay reading it back. */
  takeLast(): Revision | undefined
  /** Whether a bulk write is under way, behind which an urgent write passes all that wait. */
  isInBulk(): boolean
}

// Past this, each step of a write is long enough to be worth a pause or a round trip between them.
export const manyChanges = 1000
// Deciding the largest apply takes longer than a transaction may otherwise idle.
const bulkDecisionSeconds = 120
// After this long a bulk write no longer gives way, or a stream of revocations could hold it off for ever.
const patienceMs = 10_000
// Leaves the process free while the urgent write is enforced, and for those that follow it at once.
const restartAfterMs = 500

class GaveWay extends Error {}

export function createWriter(database: Database, follower: WorldFollower): Writer {
  // Writers would queue on the head row anyway, each holding a connection that readers need.
  const inTurn = pLimit(1)
  const inBulkTurn = pLimit(1)
  const inUrgentTurn = pLimit(1)
  let last: Revision | undefined

  async function commit(
    author: Author,
    decide: Decide,
    options: CommitOptions,
    patientUntil = 0,
  ): Promise<number> {
    const made = await database.db.transaction(async (tx): Promise<Revision | number> => {
      if (options.urgent) await askForWay(tx)
      const head = await lockHead(tx)
      const world = await follower.catchUp(tx, head)
      const clock = await readClock(tx)
      const time = new Date(clock.now)
      if (clock.setBack) await recordSetBack(tx, time)
      if (options.bulk) await limitIdleTime(tx, bulkDecisionSeconds)
      async function giveWayIfAsked(): Promise<void> {
        if (performance.now() < patientUntil && (await isWayAsked(tx))) throw new GaveWay()
      }
      const deciding = decide(world, time)
      const changes = Array.isArray(deciding) ? deciding : await inSteps(deciding, giveWayIfAsked)
      // Shows Postgres that this replica has not frozen, and gives its other requests a turn.
      if (options.bulk || changes.length > manyChanges) await limitIdleTime(tx)
      if (changes.length === 0) return head.revision
      // Deciding may set the reason, so the author is read only now.
      const { writeKey, ...signed } = author
      const revision = {
        ...signed,
        number: head.revision + 1,
        id: randomUUID(),
        parentId: head.revisionId,
        time,
        changes,
      }
      if (writeKey) await spendWriteKey(tx, writeKey, revision.number)
      await appendRevision(tx, revision, giveWayIfAsked)
      return revision
    })
    if (typeof made === 'number') return made
    last = made
    follower.advance(made)
    return made.number
  }

  async function commitInBulk(author: Author, decide: Decide): Promise<number> {
    for (const patientUntil = performance.now() + patienceMs; ; await sleep(restartAfterMs)) {
      try {
        return await inTurn(commit, author, decide, { bulk: true }, patientUntil)
      } catch (error) {
        if (!(error instanceof GaveWay)) throw error
      }
    }
  }

  return {
    commit(author, decide, { bulk, urgent } = {}) {
      if (urgent) return inUrgentTurn(commit, author, decide, { urgent })
      return bulk ? inBulkTurn(commitInBulk, author, decide) : inTurn(commit, author, decide, {})
    },
    isInBulk: () => inBulkTurn.activeCount > 0,
    takeLast() {
      const taken = last
      last = undefined
      return taken
    },
  }
}
