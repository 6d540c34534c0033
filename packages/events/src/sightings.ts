import { isAppUri, isArgumentName, limits } from '@toolplane/model'
import { toolDigest } from '@toolplane/model/fields'
import { z } from 'zod'
import type { Channel } from './bus.ts'

const sighting = z.object({
  serverId: z.string(),
  /** Of the config that the list came through, so that an old upstream's tools are not taken for the new one's. */
  fingerprint: z.string(),
  /** What `tools` holds, if not tools. */
  kind: z.enum(['prompt', 'instructions']).optional(),
  /** How long ago the list passed. */
  ageMs: z.number().min(0),
  tools: z
    .array(
      z.object({
        name: z.string().min(1).max(limits.toolNameLength),
        digest: toolDigest.optional(),
        app: z.string().refine(isAppUri).optional(),
        readOnly: z.literal(true).optional(),
        arguments: z.array(z.string().refine(isArgumentName)).max(limits.argumentsPerTool).optional(),
      }),
    )
    .max(limits.toolsPerRoute),
  /** As JSON: as many as fit of those that the last reply asked for. */
  definitions: z.array(z.string()),
})

const sightingReply = z.object({
  /** Whether the catalog now holds all that it will of this list. */
  taken: z.boolean(),
  /** The digests whose definitions it needs first. */
  missing: z.array(z.string()),
})

export type Sighting = z.infer<typeof sighting>
export type SightingReply = z.infer<typeof sightingReply>

/** Tools that a bridge saw in a passing list. */
export const sightingChannel: Channel<Sighting, SightingReply> = {
  subject: 'toolplane.sightings',
  schema: sighting,
  reply: sightingReply,
}
