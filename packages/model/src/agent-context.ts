import { createHmac } from 'node:crypto'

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
}

/** The signature covers the header's text as sent, so the JSON needs no canonical form. */
export const agentContextSignature = (secret: string, encoded: string): string =>
  createHmac('sha256', secret.trim()).update(encoded).digest('hex')

export function agentContextHeaders(secret: string, payload: AgentContextPayload): Record<string, string> {
  const encoded = Buffer.from(JSON.stringify(payload)).toString('base64url')
  return { [agentContextHeader]: encoded, [agentSignatureHeader]: agentContextSignature(secret, encoded) }
}
