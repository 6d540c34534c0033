import { DiscardPolicy, RetentionPolicy, type StreamConfig } from '@nats-io/jetstream'
import { nanos } from '@nats-io/transport-node'
import type { Bus } from './bus.ts'
import { hedged } from './hedged.ts'

const GiB = 1024 ** 3

export const changeRetentionMs = 7 * 24 * 3600 * 1000

export const changeStream = {
  name: 'TOOLPLANE_CHANGES',
  subjects: ['toolplane.changes'],
  max_age: nanos(changeRetentionMs),
  max_bytes: GiB,
} as const

/** Full, it refuses new batches, which the bridges then count as dropped. Discarding old ones would go unseen. */
export const decisionStream = {
  name: 'TOOLPLANE_DECISIONS',
  subjects: ['toolplane.decisions'],
  retention: RetentionPolicy.Workqueue,
  discard: DiscardPolicy.New,
  max_bytes: GiB,
} as const

type StreamDefinition = Partial<Omit<StreamConfig, 'subjects'>> & {
  name: string
  subjects: readonly string[]
}

/** Creates a stream that is missing. One that exists keeps whatever its operator has tuned. */
export async function ensureStream(bus: Bus, stream: StreamDefinition): Promise<void> {
  const { streams } = await bus.manager()
  const config = { ...stream, subjects: [...stream.subjects], num_replicas: bus.replicas }
  await hedged(() => streams.info(stream.name)).catch(() => hedged(() => streams.add(config)))
}
