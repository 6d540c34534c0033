import type { IncomingMessage, ServerResponse } from 'node:http'
import { type CheckResponse, linksField, newBodyField, sessionHeader } from '@toolplane/gateway-protocol'
import { fromLiteral, type ProxyRoute, plainChallenge, transformationsOf } from '@toolplane/proxy-config'
import { getStreamAsBuffer, MaxBufferError } from 'get-stream'
import { applyCors } from './edge.ts'
import type { LoadedConfig } from './load-config.ts'
import { Refusal } from './refusal.ts'
import { type GatewayParts, serveMcp } from './serve-mcp.ts'
import type { Call } from './upstream.ts'

const ownHeaders = new Set([
  ...['host', 'connection', 'keep-alive', 'proxy-connection', 'te', 'trailer', 'upgrade', 'expect'],
  ...['content-length', 'content-encoding', 'transfer-encoding', 'accept-encoding'],
  ...['mcp-session-id', 'mcp-method', 'mcp-name'],
])

// An upstream that holds its stream open after its answer is cut off this long after the client has it.
const lingerMs = 100

const notFound = () => new Refusal(404, 'route not found')

function toUpstream(
  route: ProxyRoute,
  request: IncomingMessage,
  { headersToRemove = [], metadata }: CheckResponse,
  { files, exchangerOf }: LoadedConfig,
): Omit<Call, 'signal'> {
  const { requestHeaderModifier, backendAuth } = route.policies
  const transformations = transformationsOf(route)
  const headers = Object.fromEntries(
    Object.entries(request.headers).filter(
      ([name]) =>
        !ownHeaders.has(name) &&
        !headersToRemove.includes(name) &&
        !requestHeaderModifier.remove.includes(name),
    ),
  )
  if (transformations?.request) {
    const [moved, repeated] =
      request.headersDistinct[fromLiteral(transformations.request.metadata.bearerFrom)] ?? []
    headers.authorization = moved && repeated === undefined ? `Bearer ${moved}` : undefined
  }
  const exchange = exchangerOf(route)
  if (exchange)
    return {
      headers,
      bearer: () =>
        exchange(
          /^bearer +(.+)/i.exec(request.headers.authorization ?? '')?.[1],
          String(metadata?.[linksField] ?? ''),
        ),
    }
  if (backendAuth && 'key' in backendAuth) {
    const { value, location } = backendAuth.key
    const token = files.get(value.file) ?? ''
    if ('queryParameter' in location) return { headers, query: [location.queryParameter.name, token] }
    headers[location.header.name] = location.header.prefix + token
  }
  return { headers }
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

/** The order is agentgateway's: CORS, the token, the route, the bridge, and only then MCP. */
export async function handleRequest(
  parts: GatewayParts,
  config: LoadedConfig,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const { cors, discovery, files } = config
  if (cors && applyCors(cors, request, response)) return
  const metadata = discovery?.metadata(request)
  if (metadata)
    return void response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(metadata))

  const ending = new AbortController()
  response.once('close', () =>
    setTimeout(() => ending.abort('closed'), response.writableEnded ? lingerMs : 0),
  )
  const challenge = () => discovery?.challenge(request) ?? plainChallenge
  const refusedBy = (by: keyof GatewayParts['unauthorized']) => (error: Refusal) => {
    if (error.status === 401) parts.unauthorized[by]++
    throw error
  }
  try {
    const claims = await config.authenticate?.(request.headers.authorization).catch(refusedBy('proxy'))
    if (await config.serveToolsets?.(request, response, challenge())) return
    const route = config.routeAt(request.url ?? '')
    if (await config.divertToRelay?.(request, response, route)) return
    const extAuthz = route?.policies.extAuthz ?? config.notFoundAuthz
    if (!extAuthz) throw notFound()
    const sent = await readBody(request, extAuthz.includeRequestBody.maxRequestBytes)
    const allowed = await parts.bridges.authorize(extAuthz, request, sent, claims).catch(refusedBy('bridge'))
    if (!route) throw notFound()
    const newBody = allowed.metadata?.[newBodyField]
    const body = typeof newBody === 'string' ? Buffer.from(newBody) : sent
    Object.assign(request.headers, allowed.headers)
    for (const [name, value] of Object.entries(allowed.responseHeaders ?? {})) response.setHeader(name, value)
    const call = { ...toUpstream(route, request, allowed, config), signal: ending.signal }
    await serveMcp(parts, { route, request, response, body, allowed, call, files }).catch((error) => {
      // As the expression `sseStatus` does.
      const lost = transformationsOf(route)?.response && sessionHeader in request.headers
      throw lost && error.status === 500 ? new Refusal(404, error.body, error.headers) : error
    })
  } catch (err) {
    if (!(err instanceof Refusal) && !response.destroyed) parts.log.warn({ err }, 'a request failed')
    const { status, headers, body } = err instanceof Refusal ? err : new Refusal(500, 'internal error')
    if (config.authenticate) delete headers['www-authenticate']
    if (config.authenticate && status === 401) headers['www-authenticate'] = challenge()
    try {
      response.writeHead(status, headers).end(body)
    } catch {
      // The bridge or the upstream gave a status or a header that HTTP cannot carry.
      response.destroy()
    }
  }
}
