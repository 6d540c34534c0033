import {
  agentContextHeader,
  agentContextHeaders,
  agentContextLifetimes,
  agentSignatureHeader,
} from '@toolplane/model/agent-context'

export { agentContextHeaders }

export interface SignerOptions {
  /** The bridge's `CAIPE_AGENT_CONTEXT_HMAC_SECRET`. */
  secret: string
  agentId: string
  /** Binds the context to the caller with this id, so that it is useless with anyone else's token. */
  sub?: string
}

/** The two headers that tell the gateway which agent is acting. They last five minutes. */
export function signAgentContext(
  { secret, agentId, sub }: SignerOptions,
  now: Date = new Date(),
): Record<string, string> {
  if (!secret.trim()) throw new TypeError('the agent context secret is empty')
  const iat = Math.floor(now.getTime() / 1000)
  return agentContextHeaders(secret, {
    agent_id: agentId,
    exp: iat + agentContextLifetimes.dynamic,
    iat,
    sub,
  })
}

export interface SigningFetchOptions extends SignerOptions {
  /** Any URL of the gateway. Requests to another origin, such as an identity provider, go unsigned. */
  gateway: string | URL
  fetch?: typeof fetch
}

/** A `fetch` for an MCP client that signs each request afresh, so a session can outlive one context. */
export function signingFetch({ gateway, fetch: send = fetch, ...signer }: SigningFetchOptions): typeof fetch {
  const { origin } = new URL(gateway)
  return async (input, init) => {
    const request = input instanceof Request ? input : undefined
    const headers = new Headers(init?.headers ?? request?.headers)
    if (new URL(request?.url ?? String(input)).origin !== origin) {
      headers.delete(agentContextHeader)
      headers.delete(agentSignatureHeader)
      return send(input, { ...init, headers })
    }
    for (const [name, value] of Object.entries(signAgentContext(signer))) headers.set(name, value)
    // When fetch follows a redirect it keeps these headers, whatever the origin.
    const redirect = (init?.redirect ?? request?.redirect) === 'error' ? 'error' : 'manual'
    return send(input, { ...init, headers, redirect })
  }
}
