import {
  discoverOAuthProtectedResourceMetadata,
  extractWWWAuthenticateParams,
} from '@modelcontextprotocol/client'
import { type ProtectedResource, protectedResource } from '@toolplane/events/links'
import type { Resolver } from '@toolplane/service-kit'
import { ProbeRefusal } from './failure.ts'
import type { Link, ProbeTarget } from './link.ts'
import { withLink } from './with-link.ts'

const ping = {
  method: 'POST',
  headers: { 'content-type': 'application/json', accept: 'application/json, text/event-stream' },
  body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'ping' }),
}

async function ask(link: Link, { url, transport }: ProbeTarget['upstream']): Promise<ProtectedResource> {
  const challenge = await link.fetch(url, transport === 'sse' ? {} : ping)
  await challenge.body?.cancel()
  const { resourceMetadataUrl, scope } = extractWWWAuthenticateParams(challenge)
  const metadata = await discoverOAuthProtectedResourceMetadata(
    url,
    { resourceMetadataUrl },
    link.fetch,
  ).catch(() => {
    link.signal.throwIfAborted()
    // Servers from before MCP 2025-06-18 name none, and publish none.
    if (!resourceMetadataUrl) return undefined
    throw new ProbeRefusal(
      'UpstreamNotMcp',
      "the upstream's resource metadata is unreadable, or on another origin",
    )
  })
  const { data } = protectedResource.safeParse({
    resource: metadata?.resource,
    authorizationServers: metadata?.authorization_servers,
    scope: scope ?? metadata?.scopes_supported?.join(' '),
  })
  if (data) return data
  throw new ProbeRefusal('UpstreamNotMcp', "the upstream's resource metadata is over the limits")
}

/** Finds an upstream's authorization server as an MCP client does. It does not throw. */
export async function readProtectedResource(
  target: ProbeTarget,
  resolve: Resolver,
  stop: AbortSignal,
): Promise<ProtectedResource | { problem: string }> {
  const answer = await withLink(target, resolve, stop, (link) => ask(link, target.upstream))
  return 'reason' in answer ? { problem: answer.message } : answer
}
