import { randomUUID } from 'node:crypto'
import type { Change, Revision, World } from '@toolplane/model'
import { appendRevision, type Database, lockHead, type WorldFollower } from '@toolplane/store'
import pLimit from 'p-limit'

export interface Author {
  actor: string
  reason?: string
  traceparent?: string
}

/** Toolplane's own writes. No subject starts with `system:`, so no one can pose as them. */
export const systemAuthor = (job: string, reason?: string): Author => ({ actor: `system:${job}`, reason })

export interface Committed {
  /** The new revision, or the current one when there were no changes. */
  revision: number
  changes: Change[]
}

export interface Writer {
  /** `plan` sees the newest world while every other writer waits. If it throws, nothing is stored. */
  commit(author: Author, plan: (world: World, now: Date) => Change[]): Promise<Committed>
}

export function createWriter(database: Database, follower: WorldFollower): Writer {
  // Writers would queue on the head row anyway, each holding a connection that readers need.
  const inTurn = pLimit(1)
  return {
    commit: (author, plan) =>
      inTurn(async () => {
        const made = await database.db.transaction(async (tx): Promise<Revision | number> => {
          const head = await lockHead(tx)
          const world = await follower.catchUp(tx, head)
          // Times rise with revisions, whatever the replicas' clocks say, so that a time names one revision.
          const time = new Date(Math.max(Date.now(), head.time.getTime()))
          const changes = plan(world, time)
          if (changes.length === 0) return head.revision
          const revision = {
            ...author,
            number: head.revision + 1,
            id: randomUUID(),
            parentId: head.revisionId,
            time,
            changes,
          }
          await appendRevision(tx, revision)
          return revision
        })
        if (typeof made === 'number') return { revision: made, changes: [] }
        follower.advance(made)
        return { revision: made.number, changes: made.changes }
      }),
  }
}
