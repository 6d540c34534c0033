import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http'
import type { ProxyRoute } from '@toolplane/proxy-config'
import { getStreamAsBuffer, MaxBufferError } from 'get-stream'
import type { LoadedConfig } from './load-config.ts'
import { Refusal } from './refusal.ts'
import { type GatewayParts, serveMcp } from './serve-mcp.ts'

const ownHeaders = new Set([
  ...['host', 'connection', 'keep-alive', 'proxy-connection', 'te', 'trailer', 'upgrade', 'expect'],
  ...['content-length', 'content-encoding', 'transfer-encoding', 'accept-encoding'],
  ...['mcp-session-id', 'mcp-method', 'mcp-name'],
])

// An upstream that holds its stream open after its answer is cut off this long after the client has it.
const lingerMs = 100

function upstreamHeaders({ policies }: ProxyRoute, { headers }: IncomingMessage): IncomingHttpHeaders {
  const { remove } = policies.requestHeaderModifier
  return Object.fromEntries(
    Object.entries(headers).filter(
      ([name]) =>
        !ownHeaders.has(name) && !remove.includes(name) && (name !== 'authorization' || policies.backendAuth),
    ),
  )
}

async function readBody(request: IncomingMessage, maxBuffer: number): Promise<Buffer> {
  try {
    // Destroying the request would close the connection before the refusal is sent.
    return await getStreamAsBuffer(request.iterator({ destroyOnReturn: false }), { maxBuffer })
  } catch (error) {
    request.resume()
    throw error instanceof MaxBufferError ? new Refusal(413, 'external authorization failed') : error
  }
}

/** The order is agentgateway's: the token, the route, the bridge, and only then MCP. */
export async function handleRequest(
  parts: GatewayParts,
  config: LoadedConfig,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const ending = new AbortController()
  response.once('close', () =>
    setTimeout(() => ending.abort('closed'), response.writableEnded ? lingerMs : 0),
  )
  try {
    const claims = await config.authenticate?.(request.headers.authorization)
    const route = config.routeAt(request.url ?? '')
    if (!route) throw new Refusal(404, 'route not found')
    const body = await readBody(request, route.policies.extAuthz.includeRequestBody.maxRequestBytes)
    const authz = await parts.bridges.authorize(route, request, body, claims)
    const call = { headers: upstreamHeaders(route, request), signal: ending.signal }
    await serveMcp(parts, { route, request, response, body, authz, call })
  } catch (err) {
    if (!(err instanceof Refusal) && !response.destroyed) parts.log.warn({ err }, 'a request failed')
    const { status, headers, body } = err instanceof Refusal ? err : new Refusal(500, 'internal error')
    try {
      response.writeHead(status, headers).end(body)
    } catch {
      // The bridge or the upstream gave a status or a header that HTTP cannot carry.
      response.destroy()
    }
  }
}
