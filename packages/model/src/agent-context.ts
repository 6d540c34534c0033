import { createHmac } from 'node:crypto'
import type { Caller } from './caller.ts'
import { formatSubject, parseSubject } from './subjects.ts'

export const agentContextHeader = 'x-caipe-agent-context'
export const agentSignatureHeader = 'x-caipe-agent-context-signature'

/** The longest that a context may live, in seconds. `local` is a person's own client, with no agent. */
export const agentContextLifetimes = { dynamic: 300, local: 28_800 } as const

export interface AgentContextPayload {
  agent_id: string
  iat: number
  exp: number
  kind?: keyof typeof agentContextLifetimes
  /** Binds the context to the caller with this id. A `local` context must have it. */
  sub?: string
  /** Also binds it to the caller with this id, since some issuers give each application another `sub`. */
  id?: string
}

/**
 * What a context may be bound to, for this caller to use it. A further issuer's caller goes by a whole subject, as in
 * `user@partner:ID`, which no id at the main issuer can pass for.
 */
export function contextNamesOf({ type, id, sub, issuer }: Caller): [id?: string, sub?: string] {
  function named(id: string | undefined) {
    if (id === undefined) return undefined
    if (issuer) return formatSubject({ type, id, issuer })
    return parseSubject(id)?.issuer ? undefined : id
  }
  return [named(id), named(sub)]
}

/** The signature covers the header's text as sent, so the JSON needs no canonical form. */
export const agentContextSignature = (secret: string, encoded: string): string =>
  createHmac('sha256', secret.trim()).update(encoded).digest('hex')

export function agentContextHeaders(secret: string, payload: AgentContextPayload): Record<string, string> {
  const encoded = Buffer.from(JSON.stringify(payload)).toString('base64url')
  return { [agentContextHeader]: encoded, [agentSignatureHeader]: agentContextSignature(secret, encoded) }
}
