import { limits } from '@toolplane/model'
import { z } from 'zod'
import type { Channel } from './bus.ts'

const sighting = z.object({
  serverId: z.string(),
  /** Of the config that the list came through, so that an old upstream's tools are not taken for the new one's. */
  fingerprint: z.string(),
  tools: z.array(z.object({ name: z.string().min(1).max(limits.toolNameLength) })).max(limits.toolsPerRoute),
})

export type Sighting = z.infer<typeof sighting>

/** Tools that a bridge saw in a passing list. The reply says whether the route service took them. */
export const sightingChannel: Channel<Sighting, boolean> = {
  subject: 'toolplane.sightings',
  schema: sighting,
  reply: z.boolean(),
}
