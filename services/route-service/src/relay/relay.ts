import {
  type Bus,
  type ChangeEvent,
  changeChannel,
  changeEventsInSteps,
  changeRetentionMs,
  changeStream,
  ensureStream,
} from '@toolplane/events'
import { hedged } from '@toolplane/events/hedged'
import { markedAsMasked, streamHoldsKeys } from '@toolplane/events/stream-keys'
import { startWorker } from '@toolplane/service-kit'
import { inSteps } from '@toolplane/service-kit/in-steps'
import { firstRevisionSince, type Queries, readClock, readRevisions } from '@toolplane/store'
import { chunk } from 'es-toolkit'
import type { Context } from '../context.ts'

const batchSize = 50
// Each part of a large revision takes milliseconds to encode here, and to parse in every service.
const partsPerBatch = 4
const keysEveryMs = 24 * 3600 * 1000
// JetStream's codes for a message that expected another before it.
const outOfTurnCodes = [10071, 10164]

interface Cursor {
  /** The stream's last sequence number. */
  sequence: number
  /** The last revision that is in the stream whole, and how many parts of the next one are. */
  revision: number
  parts: number
}

/** The stream is its own cursor, so a wiped one is filled again and no replica needs to lead. */
async function findCursor(bus: Bus, db: Queries, refill: boolean): Promise<Cursor> {
  await ensureStream(bus, changeStream)
  const { streams } = await bus.manager()
  const { last_seq: sequence, messages } = (await hedged(() => streams.info(changeStream.name))).state
  const last = messages > 0 ? await streams.getMessage(changeStream.name, { seq: sequence }) : undefined
  const data = changeChannel.schema.safeParse(last?.json()).data?.data
  if (data && !refill) {
    const [stored] = await readRevisions(db, data.revision - 1, 1)
    const whole = data.part === data.parts
    if (stored?.id === data.revisionId) {
      return { sequence, revision: whole ? data.revision : data.revision - 1, parts: whole ? 0 : data.part }
    }
  }
  // The stream tells of a history that this database does not have, as after a restore from backup, or holds keys.
  if (last) await streams.purge(changeStream.name, { seq: sequence + 1 })
  const first = await firstRevisionSince(db, new Date((await readClock(db)).now - changeRetentionMs))
  return { sequence, revision: first - 1, parts: 0 }
}

/** Publishes the history, in order. Each message expects the one before, so replicas that race cannot repeat or reorder. */
export function startRelay(context: Context): { stop(): Promise<void> } {
  const { bus, database, follower, log, writer } = context
  let cursor: Cursor | undefined
  let checkedAt = 0
  let refill = false

  /** The first goes alone, so a replica that has lost the race sends no more. The rest do not wait for each other. */
  async function publishBatch(from: Cursor, events: ChangeEvent[]): Promise<void> {
    const publish = (event: ChangeEvent) =>
      bus.jetstream.publish(changeChannel.subject, JSON.stringify(event), {
        headers: markedAsMasked(),
        expect: { lastSequence: from.sequence++ },
      })
    for (const together of [events.slice(0, 1), events.slice(1)]) await Promise.all(together.map(publish))
  }

  async function publishPending(from: Cursor, signal: AbortSignal): Promise<void> {
    while (from.revision < follower.world.revision && !signal.aborted) {
      const own = writer.takeLast()
      // The id tells it from a revision of that number which a restore has undone.
      const isNext = own !== undefined && own.id === follower.idOf(from.revision + 1)
      const revisions = isNext ? [own] : await readRevisions(database.db, from.revision, batchSize)
      const last = revisions.at(-1)
      if (!last) return
      const events: ChangeEvent[] = []
      for (const revision of revisions) events.push(...(await inSteps(changeEventsInSteps(revision))))
      const size = events.length > revisions.length ? partsPerBatch : batchSize
      for (const batch of chunk(events.slice(from.parts), size)) await publishBatch(from, batch)
      Object.assign(from, { revision: last.number, parts: 0 })
    }
  }

  const everyMs = 2000
  const worker = startWorker({ task: 'relay changes to JetStream', log, everyMs }, async (signal) => {
    const known = performance.now() - checkedAt < everyMs ? cursor : undefined
    cursor = undefined
    const refilling = refill
    const from = (!refilling && known) || (await findCursor(bus, database.db, refilling))
    if (refilling) refill = false
    if (!known) checkedAt = performance.now()
    try {
      await publishPending(from, signal)
      cursor = from
    } catch (error) {
      // Another replica has published since this one last did, which is no fault.
      if (!outOfTurnCodes.includes((error as { code: number }).code)) throw error
      worker.wake()
    }
  })
  function startOver(): void {
    checkedAt = -Infinity
    worker.wake()
  }
  // Apart from the relay, which must not wait for a long stream to be read.
  const checker = startWorker(
    { task: 'look for keys in change events', log, everyMs: keysEveryMs },
    async (signal) => {
      if (!(await streamHoldsKeys(bus, signal))) return
      log.info('the change stream holds keys in URLs, and is filled again with them masked')
      refill = true
      worker.wake()
    },
  )
  const subscriptions = [context.onRevision(worker.wake), bus.onConnect(startOver)]
  return {
    async stop() {
      for (const unsubscribe of subscriptions) unsubscribe()
      await Promise.all([worker.stop(), checker.stop()])
    },
  }
}
