import {
  type Bus,
  changeChannel,
  changeRetentionMs,
  changeStream,
  ensureStream,
  toChangeEvents,
} from '@toolplane/events'
import { startWorker } from '@toolplane/service-kit'
import { firstRevisionSince, type Queries, readHead, readRevisions } from '@toolplane/store'
import type { Context } from '../context.ts'

interface Cursor {
  /** The stream's last sequence number. */
  sequence: number
  /** The last revision that is in the stream whole, and how many parts of the next one are. */
  revision: number
  parts: number
}

/** The stream is its own cursor, so a wiped one is filled again and no replica needs to lead. */
async function findCursor(bus: Bus, db: Queries): Promise<Cursor> {
  await ensureStream(bus, changeStream)
  const { streams } = await bus.manager()
  const { last_seq: sequence, messages } = (await streams.info(changeStream.name)).state
  const last = messages > 0 ? await streams.getMessage(changeStream.name, { seq: sequence }) : undefined
  const data = changeChannel.schema.safeParse(last?.json()).data?.data
  if (data) {
    const [stored] = await readRevisions(db, data.revision - 1, 1)
    const whole = data.part === data.parts
    if (stored?.id === data.revisionId) {
      return { sequence, revision: whole ? data.revision : data.revision - 1, parts: whole ? 0 : data.part }
    }
  }
  // The stream tells of a history that this database does not have, as after a restore from backup.
  if (last) await streams.purge(changeStream.name, { seq: sequence + 1 })
  const { revision } = await readHead(db)
  const first = await firstRevisionSince(db, new Date(Date.now() - changeRetentionMs))
  return { sequence, revision: first === undefined ? revision : first - 1, parts: 0 }
}

/** Publishes the history, in order. Each message expects the one before, so replicas that race cannot repeat or reorder. */
export function startRelay(context: Context): { stop(): Promise<void> } {
  const { bus, database, follower, log } = context
  let cursor: Cursor | undefined
  let checkedAt = 0

  async function publishPending(from: Cursor, signal: AbortSignal): Promise<void> {
    while (from.revision < follower.world.revision && !signal.aborted) {
      const revisions = await readRevisions(database.db, from.revision, 20)
      if (revisions.length === 0) return
      for (const revision of revisions) {
        for (const event of toChangeEvents(revision).slice(from.parts)) {
          const options = { expect: { lastSequence: from.sequence } }
          from.sequence = (
            await bus.jetstream.publish(changeChannel.subject, JSON.stringify(event), options)
          ).seq
          from.parts++
        }
        Object.assign(from, { revision: revision.number, parts: 0 })
      }
    }
  }

  const everyMs = 2000
  const worker = startWorker({ task: 'relay changes to JetStream', log, everyMs }, async (signal) => {
    const known = performance.now() - checkedAt < everyMs ? cursor : undefined
    cursor = undefined
    const from = known ?? (await findCursor(bus, database.db))
    if (!known) checkedAt = performance.now()
    try {
      await publishPending(from, signal)
      cursor = from
    } catch (error) {
      // Another replica has published since this one last did, which is no fault.
      if (!known) throw error
      worker.wake()
    }
  })
  const subscriptions = [context.onRevision(worker.wake), bus.onConnect(worker.wake)]
  return {
    stop() {
      for (const unsubscribe of subscriptions) unsubscribe()
      return worker.stop()
    },
  }
}
