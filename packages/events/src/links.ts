import { limits } from '@toolplane/model'
import { z } from 'zod'
import type { Channel } from './bus.ts'

/* Linking an account. A code passes here, but is of no use without the verifier, which stays with the broker. */

const refusal = z.object({
  problem: z.string(),
  fault: z.enum(['request', 'person', 'set-up', 'upstream']),
})

export type LinkRefusal = z.infer<typeof refusal>

export const beginLinkChannel = {
  subject: 'toolplane.links.begin',
  schema: z.object({ route: z.string(), subject: z.string() }),
  reply: z.union([z.object({ authorizationUrl: z.string() }), refusal]),
} satisfies Channel<unknown, unknown>

export const finishLinkChannel = {
  subject: 'toolplane.links.finish',
  schema: z.object({ subject: z.string(), callbackUrl: z.url() }),
  reply: z.union([
    z.object({ id: z.uuid(), route: z.string(), binding: z.string(), authorizationServer: z.string() }),
    refusal,
  ]),
} satisfies Channel<unknown, unknown>

export const brokerHealthChannel = {
  subject: 'toolplane.links.health',
  schema: z.null(),
  reply: z.object({ unreadable: z.int(), onOlderKeys: z.int() }),
} satisfies Channel<unknown, unknown>

const text = z.string().max(limits.urlLength)

/** What an upstream says of its own OAuth. It is all absent for one that publishes nothing. */
export const protectedResource = z.object({
  resource: text.optional(),
  authorizationServers: z.array(text).max(limits.namesPerMessage).optional(),
  scope: text.regex(/^[ -~]*$/).optional(),
})

export type ProtectedResource = z.infer<typeof protectedResource>

export const protectedResourceChannel = {
  subject: 'toolplane.probe.prober.protected-resource',
  schema: z.object({
    upstream: z.object({ url: z.string(), transport: z.enum(['http', 'sse']) }),
    allowedUpstreams: z.array(z.string()),
  }),
  reply: z.union([z.object({ problem: z.string().max(limits.probeMessageLength) }), protectedResource]),
} satisfies Channel<unknown, unknown>
