import { timingSafeEqual } from 'node:crypto'
import {
  agentContextHeader,
  agentContextLifetimes,
  agentContextSignature,
  agentSignatureHeader,
} from '@toolplane/model'
import { setting } from '@toolplane/service-kit'
import { LRUCache } from 'lru-cache'
import { z } from 'zod'

export const agentContextSettings = {
  CAIPE_AGENT_CONTEXT_HMAC_SECRET: z
    .string()
    .optional()
    .describe('Verifies signed agent contexts. Without it they are ignored.'),
  CAIPE_AGENT_CONTEXT_HMAC_SECRET_PREVIOUS: z
    .string()
    .optional()
    .describe('Also accepted, while signers move to a new secret.'),
  CAIPE_AGENT_CONTEXT_MAX_AGE_SECONDS: setting.seconds
    .prefault(String(agentContextLifetimes.dynamic))
    .describe("The longest life of an agent's context."),
  CAIPE_AGENT_CONTEXT_LOCAL_MAX_AGE_SECONDS: setting.seconds
    .prefault(String(agentContextLifetimes.local))
    .describe("The longest life of a person's `local` context."),
}

type AgentContextSettings = z.output<z.ZodObject<typeof agentContextSettings>>

const payload = z.object({
  agent_id: z.string().min(1),
  iat: z.int(),
  exp: z.int(),
  kind: z.enum(['dynamic', 'local']).default('dynamic'),
  sub: z.string().min(1).optional(),
  id: z.string().min(1).optional(),
})

export type AgentContext = z.infer<typeof payload>

/** `identities` are the caller's, with its id first. A context with a `sub` must name one of them, or have that `id`. */
export type ContextVerifier = (
  headers: Record<string, string>,
  identities: (string | undefined)[],
  now: number,
) => AgentContext | 'missing' | 'invalid'

/** How far a signer's clock may run ahead. */
const skewSeconds = 5
const verifiedBytes = 4 * 1024 * 1024

function decode(encoded: string): AgentContext | undefined {
  try {
    return payload.parse(JSON.parse(Buffer.from(encoded, 'base64url').toString()))
  } catch {
    return undefined
  }
}

/** Gives nothing when there is no secret. */
export function contextVerifier(settings: AgentContextSettings): ContextVerifier | undefined {
  const secrets = [
    settings.CAIPE_AGENT_CONTEXT_HMAC_SECRET,
    settings.CAIPE_AGENT_CONTEXT_HMAC_SECRET_PREVIOUS,
  ].filter((secret) => secret !== undefined)
  if (secrets.length === 0) return undefined
  const lifetimes = {
    dynamic: settings.CAIPE_AGENT_CONTEXT_MAX_AGE_SECONDS,
    local: settings.CAIPE_AGENT_CONTEXT_LOCAL_MAX_AGE_SECONDS,
  }

  // A signer sends one context for minutes on end. Its times and its `sub` are still checked on each request.
  const verified = new LRUCache<string, { signature: Uint8Array; context: AgentContext }>({
    maxSize: verifiedBytes,
    sizeCalculation: (_, encoded) => 300 + 2 * encoded.length,
  })

  function signedContext(encoded: string, signature: Buffer): AgentContext | undefined {
    const known = verified.get(encoded)
    if (known && timingSafeEqual(signature, known.signature)) return known.context
    const signedWith = (secret: string) =>
      timingSafeEqual(signature, Buffer.from(agentContextSignature(secret, encoded)))
    const context = secrets.some(signedWith) ? decode(encoded) : undefined
    // A copy of its own, since a pooled buffer would keep its whole slab alive.
    if (context) verified.set(encoded, { signature: Uint8Array.from(signature), context })
    return context
  }

  return (headers, identities, now) => {
    const encoded = headers[agentContextHeader]
    const signature = headers[agentSignatureHeader]
    if (!encoded && !signature) return 'missing'
    if (!encoded || !signature || !/^[0-9a-f]{64}$/.test(signature)) return 'invalid'
    const context = signedContext(encoded, Buffer.from(signature))
    if (!context) return 'invalid'
    const { iat, exp, kind, sub, id } = context
    const seconds = Math.floor(now / 1000)
    const current = iat <= seconds + skewSeconds && seconds <= exp && exp - iat <= lifetimes[kind]
    const theirs = sub === undefined || identities.includes(sub) || (id !== undefined && id === identities[0])
    return current && theirs ? context : 'invalid'
  }
}
