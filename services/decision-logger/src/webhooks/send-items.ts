import { limits } from '@toolplane/model'
import type { Place } from '@toolplane/store/queries/webhook-cursors'
import { type Encoded, type Endpoint, EndpointFault } from './endpoint.ts'
import { refusedEvent } from './events.ts'
import type { Item } from './read-topic.ts'

type Prepared = Item & Encoded

export interface Sending extends Pick<Endpoint, 'encode' | 'eventsPerBatch'> {
  post(batch: Encoded[]): Promise<number | undefined>
  /** Called after each request that settles some items. */
  moved(to: Place, missed: number): Promise<void>
}

function* inBatches(items: Item[], { encode, eventsPerBatch }: Sending): Generator<Prepared[]> {
  let batch: Prepared[] = []
  let bytes = 0
  for (const item of items) {
    const encoded = encode(item.event)
    const size = Buffer.byteLength(encoded.text) + 1
    if (batch.length === eventsPerBatch || (batch.length > 0 && bytes + size > limits.webhookBatchBytes)) {
      yield batch
      batch = []
      bytes = 0
    }
    batch.push({ ...item, ...encoded })
    bytes += size
  }
  if (batch.length > 0) yield batch
}

/**
 * Callers choose some of an event's text, so one that is refused must not hold up the rest. But an endpoint that is set
 * up wrongly refuses everything, and must lose nothing. So an event is passed over only if a note about it is taken,
 * and it is then refused again.
 */
async function isRefusedForGood(item: Prepared, status: number, { post, encode }: Sending): Promise<boolean> {
  const noteStatus = await post([encode(refusedEvent(item.event, status))])
  if (noteStatus) throw new EndpointFault(`answers ${noteStatus}`)
  return (await post([item])) !== undefined
}

async function sendBatch(batch: Prepared[], sending: Sending): Promise<void> {
  const last = batch.at(-1) as Prepared
  const refusal = await sending.post(batch)
  if (refusal && batch.length > 1) {
    const half = batch.length >> 1
    await sendBatch(batch.slice(0, half), sending)
    return sendBatch(batch.slice(half), sending)
  }
  const refused = refusal && (await isRefusedForGood(last, refusal, sending)) ? 1 : 0
  await sending.moved(
    last.place,
    batch.reduce((sum, { lost = 0 }) => sum + lost, refused),
  )
}

/** Sends them in order, one request at a time. */
export async function sendItems(items: Item[], sending: Sending): Promise<void> {
  for (const batch of inBatches(items, sending)) await sendBatch(batch, sending)
}
