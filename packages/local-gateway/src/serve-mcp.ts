import type { IncomingMessage, ServerResponse } from 'node:http'
import { type CheckResponse, sealSession, sessionHeader, sessionKeyField } from '@toolplane/gateway-protocol'
import type { ProxyRoute } from '@toolplane/proxy-config'
import type { Logger } from '@toolplane/service-kit'
import type { Bridges } from './bridges.ts'
import { type ClientMessage, readClientMessage } from './client-message.ts'
import type { Dispatchers } from './dispatchers.ts'
import { httpUpstream } from './http-upstream.ts'
import { checkMethod, checkProtocol, requireSessionVersion } from './protocol.ts'
import { mcpRefusal, Refusal, type RequestId, rpcCodes, rpcError, sendFailure } from './refusal.ts'
import { relay } from './relay.ts'
import { readServerMessage } from './server-message.ts'
import type { Sessions } from './sessions.ts'
import { paramsFit } from './shapes.ts'
import { sseUpstream } from './sse-upstream.ts'
import { type Call, dialler, hasType, type Messages, type Upstream } from './upstream.ts'

export interface GatewayParts {
  /** How many requests each has answered with 401. */
  unauthorized: { proxy: number; bridge: number }
  log: Logger
  dispatchers: Dispatchers
  bridges: Bridges
  sessions: Sessions
}

/** A request that the bridge has allowed. */
interface Exchange {
  route: ProxyRoute
  request: IncomingMessage
  response: ServerResponse
  body: Buffer
  allowed: CheckResponse
  call: Call
  files: ReadonlyMap<string, string>
}

const accepts = ({ headers }: IncomingMessage, type: string): boolean => !!headers.accept?.includes(type)

/** The bridge has verified the client's, and gives the id that this gateway knows. */
const sessionOf = ({ request }: Exchange): string | undefined => request.headers[sessionHeader]?.toString()

const upstreamFailed = (id?: RequestId) => (error: Error) => {
  throw error instanceof Refusal
    ? error
    : sendFailure(id, `http upstream error: http request failed: ${error.message}`)
}

/** Servers older than `server/discover` refuse it in several ways, which all tell a client to initialize. */
function answerOrThrow({ id, method }: ClientMessage, error: Error): Messages {
  const older =
    method === 'server/discover' && error instanceof Refusal && [400, 404, 405].includes(error.status)
  if (!older || id === undefined) return upstreamFailed(id)(error)
  return [readServerMessage(rpcError(id, rpcCodes.methodNotFound, method))]
}

const targetOf = ({ backends }: ProxyRoute) => backends[0].mcp.targets[0]

function openUpstream(dispatchers: Dispatchers, { route, files }: Exchange): Upstream {
  const target = targetOf(route)
  const dial = dialler(dispatchers.for(target, files), target)
  return 'sse' in target ? sseUpstream(dial, target.sse.path) : httpUpstream(dial)
}

async function post({ dispatchers, bridges, sessions }: GatewayParts, exchange: Exchange): Promise<void> {
  const { route, request, response, allowed, call } = exchange
  if (!accepts(request, 'application/json') || !accepts(request, 'text/event-stream')) {
    throw mcpRefusal(406, 'client must accept both application/json and text/event-stream')
  }
  if (!hasType(request, 'application/json')) throw mcpRefusal(415, 'client must send application/json')
  const message = readClientMessage(exchange.body)
  const { id, method } = message
  const { modern } = checkProtocol(request.headers, message)
  const session = sessionOf(exchange)
  if (modern && session !== undefined) throw mcpRefusal(400, 'invalid session ID header')
  const opens = !modern && session === undefined
  if (opens && (method !== 'initialize' || id === undefined || !paramsFit(method, message.params))) {
    throw mcpRefusal(400, 'session header is required for non-initialize requests')
  }

  const upstream = session === undefined ? openUpstream(dispatchers, exchange) : sessions.get(route, session)
  let kept = session !== undefined
  try {
    checkMethod(message, modern)
    const messages = await upstream.send(message, call).catch((error) => answerOrThrow(message, error))
    if (opens) {
      const [key, opened] = [allowed.metadata?.[sessionKeyField], sessions.add(route, upstream)]
      response.setHeader(sessionHeader, typeof key === 'string' ? sealSession(key, opened) : opened)
      kept = true
    }
    if (!messages || id === undefined || method === undefined) return void response.writeHead(202).end()
    await relay(
      response,
      call.signal,
      { target: targetOf(route).name, messages },
      {
        id,
        modern,
        screen: (answer) => bridges.screen(route, allowed.metadata, { id, method, modern }, answer),
      },
    )
  } finally {
    if (!kept) upstream.close()
  }
}

export async function serveMcp(parts: GatewayParts, exchange: Exchange): Promise<void> {
  const { route, request, response, call } = exchange
  if (request.method === 'POST') return post(parts, exchange)
  if (request.method !== 'GET' && request.method !== 'DELETE') {
    throw mcpRefusal(405, 'method not allowed; must be GET, POST, or DELETE')
  }
  requireSessionVersion(request.headers)
  if (request.method === 'GET' && !accepts(request, 'text/event-stream')) {
    throw mcpRefusal(406, 'client must accept text/event-stream')
  }
  const session = sessionOf(exchange)
  if (session === undefined) throw mcpRefusal(400, 'session ID is required')
  if (request.method === 'GET') {
    const messages = await parts.sessions.get(route, session).listen(call).catch(upstreamFailed())
    return relay(response, call.signal, { target: targetOf(route).name, messages })
  }
  // The session is over for the client, whatever the upstream says.
  await parts.sessions
    .take(route, session)
    ?.end(call)
    .catch(() => {})
  response.writeHead(204).end()
}
