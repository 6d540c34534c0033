import { AckPolicy } from '@nats-io/jetstream'
import { nanos } from '@nats-io/transport-node'
import { type DecisionBatch, decisionBatch } from '@toolplane/model'
import { z } from 'zod'
import type { Bus } from './bus.ts'
import { hedged } from './hedged.ts'
import { decisionStream, ensureStream } from './streams.ts'

/**
 * `items` is the JSON of one list, with commas between. Resolves once JetStream has the batch, which must fit in a
 * message. Sending one twice does no harm.
 */
export async function publishDecisions(
  bus: Bus,
  heading: Partial<DecisionBatch>,
  items: Uint8Array,
  list: 'decisions' | 'results' = 'decisions',
): Promise<void> {
  const opening = Buffer.from(`${JSON.stringify(heading).slice(0, -1)},"${list}":[`)
  const message = Buffer.concat([opening, items, Buffer.from(']}')])
  await hedged(() => bus.jetstream.publish(decisionStream.subjects[0], message))
}

export const decisionConsumer = 'route-service'

/** Hands each batch to `store` with the time at which NATS took it, at least once, until the signal or a failure ends it. */
export async function consumeDecisions(
  bus: Bus,
  signal: AbortSignal,
  store: (batch: DecisionBatch, receivedAt: number) => Promise<void>,
  discard: (error: unknown) => void,
): Promise<void> {
  const schema = z.compile(decisionBatch)
  await ensureStream(bus, decisionStream)
  const { consumers } = await bus.manager()
  const config = { durable_name: decisionConsumer, ack_policy: AckPolicy.Explicit, ack_wait: nanos(10_000) }
  await hedged(() => consumers.add(decisionStream.name, config))
  const consumer = await hedged(() => bus.jetstream.consumers.get(decisionStream.name, decisionConsumer))
  const messages = await consumer.consume({ max_messages: 8, expires: 2000, abort_on_missing_resource: true })
  const stop = () => messages.stop()
  // After a reconnection the stream may be gone, and starting over is what creates it.
  const stopWatching = bus.onConnect(stop)
  signal.addEventListener('abort', stop)
  if (signal.aborted) stop()
  try {
    for await (const message of messages) {
      let batch: DecisionBatch
      try {
        batch = schema.parse(message.json())
      } catch (error) {
        discard(error)
        message.term()
        continue
      }
      await store(batch, message.time.getTime())
      message.ack()
    }
  } finally {
    stop()
    stopWatching()
    signal.removeEventListener('abort', stop)
  }
}
