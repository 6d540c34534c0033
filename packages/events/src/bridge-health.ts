import { z } from 'zod'
import type { Channel } from './bus.ts'

const bridgeHealth = z.object({
  bridge: z.string(),
  leased: z.boolean(),
  /** What it has just found on asking OpenFGA for its store. */
  openFga: z.enum(['ok', 'no_store', 'failing']),
})

export type BridgeHealth = z.infer<typeof bridgeHealth>

/** Every bridge answers, with or without a lease. */
export const bridgeHealthChannel: Channel<null, BridgeHealth> = {
  subject: 'toolplane.bridge.health',
  schema: z.null(),
  reply: bridgeHealth,
}
