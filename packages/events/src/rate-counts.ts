import { z } from 'zod'
import type { Channel } from './bus.ts'

const [counter, periodMs] = [z.string(), z.number()]

const countedCalls = z.object({
  bridge: z.uuid(),
  /** It changes when the bridge may have missed messages. */
  epoch: z.int(),
  sequence: z.int(),
  counts: z.array(z.tuple([counter, periodMs, z.int()])),
})

export type CountedCalls = z.infer<typeof countedCalls>

/** Each bridge tells all, itself included, of the calls that it has counted since its last message. */
export const countedCallsChannel: Channel<CountedCalls> = {
  subject: 'toolplane.bridge.rates.all',
  schema: countedCalls,
}

/** Each counter's calls, as an age in milliseconds and a count by turns, oldest first. */
const handover = z.array(z.tuple([counter, periodMs, z.array(z.number())]))

export type Handover = z.infer<typeof handover>

/** All that one bridge has counted, for another that it has not heard before. */
export const handoverChannel = (bridge: string): Channel<Handover> => ({
  subject: `toolplane.bridge.rates.${bridge}`,
  schema: handover,
})
