import { linksField, type Struct } from '@toolplane/gateway-protocol'
import { z } from 'zod'
import type { Question } from './question.ts'

// Strict, since a field from a newer bridge may be a restriction.
export const carriedQuestion = z.strictObject({
  server: z.string(),
  fingerprint: z.string(),
  caller: z.object({
    type: z.enum(['user', 'service_account', 'anonymous']),
    id: z.string(),
    issuer: z.string().optional(),
    groups: z.array(z.string()),
    alias: z.object({ type: z.literal('user'), id: z.string(), issuer: z.string().optional() }).optional(),
  }),
  agent: z.string().optional(),
  exempt: z.boolean().optional(),
  problem: z.enum(['agent_context_missing', 'agent_context_invalid']).optional(),
  needsLink: z.literal(true).optional(),
  refresh: z.literal(true).optional(),
  // For the proxy, which carries it too.
  [linksField]: z.string().optional(),
})

/** A list or a stream is decided again where no headers are seen, so the gateway carries the verified question there. */
export const toCarried = ({ caller: { type, id, issuer, groups, alias }, ...rest }: Question): Struct => ({
  ...rest,
  caller: { type, id, issuer, groups, alias },
})
