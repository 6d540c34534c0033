import { type Logger, startWorker } from '@toolplane/service-kit'

export interface Batch {
  /** JSON values with commas between them. */
  items: Buffer
  count: number
}

export interface OutboxOptions {
  /** Completes "failed to …" in the log. */
  task: string
  log: Logger
  /** Gives the way to send a batch, which is tried until it works. */
  prepare(batch: Batch): () => Promise<void>
  onDropped(count: number): void
}

export interface Outbox<Item> {
  /** Returns at once. A full outbox drops the item. */
  add(item: Item): void
  /** Tries once to send what is left. */
  stop(): Promise<void>
}

const batchBytes = 500_000
const mostBatches = 64
const sendEveryMs = 100

/**
 * Sends JSON texts in batches behind the decisions' back, holding only so many. They wait as bytes: as objects they
 * would outlive the young heap, and bring on full collections.
 */
export function startOutbox({ task, log, prepare, onDropped }: OutboxOptions): Outbox<string> {
  const sealed: (Batch & { send?: () => Promise<void> })[] = []
  const open = { bytes: Buffer.allocUnsafeSlow(batchBytes), used: 0, count: 0 }

  function seal(): void {
    if (open.count === 0) return
    sealed.push({ items: Buffer.from(open.bytes.subarray(1, open.used)), count: open.count })
    open.used = open.count = 0
  }

  async function sendSealed(): Promise<void> {
    for (const batch of [...sealed]) {
      batch.send ??= prepare(batch)
      await batch.send()
      sealed.shift()
    }
  }

  // The open batch fills for as long as older ones cannot be sent.
  async function flush(): Promise<void> {
    await sendSealed()
    seal()
    await sendSealed()
  }
  const worker = startWorker({ task, log, everyMs: sendEveryMs }, flush)

  return {
    add(json) {
      const bytes = 1 + Buffer.byteLength(json)
      if (open.used + bytes > batchBytes) seal()
      if (sealed.length >= mostBatches) onDropped(1)
      else if (bytes > batchBytes) sealed.push({ items: Buffer.from(json), count: 1 })
      else {
        open.used += open.bytes.write(`,${json}`, open.used)
        open.count++
      }
    },
    async stop() {
      await worker.stop()
      await flush().catch((err) => {
        const count = sealed.reduce((sum, batch) => sum + batch.count, open.count)
        onDropped(count)
        log.error({ err, count }, `failed to ${task} before stopping`)
      })
    },
  }
}
