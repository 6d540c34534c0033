import { type Logger, startWorker } from '@toolplane/service-kit'

export interface OutboxOptions<Item> {
  /** Completes "failed to …" in the log. */
  task: string
  log: Logger
  /** An upper bound on an item's size as JSON. */
  bytesOf(item: Item): number
  /** Gives the way to send a batch, which is tried until it works. */
  prepare(batch: Item[]): () => Promise<void>
  onDropped(count: number): void
}

export interface Outbox<Item> {
  /** Returns at once. A full outbox drops the item. */
  add(item: Item): void
  /** Tries once to send what is left. */
  stop(): Promise<void>
}

const batchBytes = 900_000
const mostBatches = 64
const sendEveryMs = 100

/** Sends records in batches behind the decisions' back, holding only so many. */
export function startOutbox<Item>(options: OutboxOptions<Item>): Outbox<Item> {
  const { task, log, bytesOf, prepare, onDropped } = options
  const batches: { items: Item[]; bytes: number; send?: () => Promise<void> }[] = []

  async function flush(): Promise<void> {
    // Records that arrive meanwhile wait for the next pass, so that batches stay large under load.
    for (const batch of [...batches]) {
      batch.send ??= prepare(batch.items)
      await batch.send()
      batches.shift()
    }
  }
  const worker = startWorker({ task, log, everyMs: sendEveryMs }, flush)

  return {
    add(item) {
      const bytes = bytesOf(item)
      const last = batches.at(-1)
      if (last && !last.send && last.bytes + bytes <= batchBytes) {
        last.items.push(item)
        last.bytes += bytes
      } else if (batches.length < mostBatches) batches.push({ items: [item], bytes })
      else onDropped(1)
    },
    async stop() {
      await worker.stop()
      await flush().catch((err) => {
        const count = batches.reduce((sum, { items }) => sum + items.length, 0)
        onDropped(count)
        log.error({ err, count }, `failed to ${task} before stopping`)
      })
    },
  }
}
