import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import type { IncomingHttpHeaders } from 'node:http'
import { createServer as createHttpsServer } from 'node:https'
import { text } from 'node:stream/consumers'
import { SSEServerTransport } from '@modelcontextprotocol/sdk/server/sse.js'
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js'
import { freePort } from '@toolplane/dev-env/ports'
import { serveHttp } from '@toolplane/dev-env/serve-http'
import { allowUpstream } from './resolver.ts'

export interface SeenRequest {
  method: string
  url: string
  headers: IncomingHttpHeaders
  /** The common name in its client certificate. */
  client?: string
  /** The parsed body. */
  message?: { method?: string; params?: Record<string, unknown> }
}

async function serveHttps(handle, port: number, tls: object) {
  const server = createHttpsServer(tls, handle)
  await once(server.listen(port, '127.0.0.1'), 'listening')
  return { url: `https://localhost:${port}`, stop: async () => server.close().closeAllConnections() }
}

/**
 * Serves one MCP server per session: over SSE at any path that ends in /sse or /sse/, or at /events, else over streamable HTTP.
 * `intercept` may answer a request itself, and says so by giving true. With `tls`, it serves https.
 */
export async function serveMcp(createServer, intercept?, tls?: object) {
  const requests: SeenRequest[] = []
  const sessions = new Map()

  async function handle(request, response) {
    const body = await text(request)
    const message = body ? JSON.parse(body) : undefined
    const seen = {
      method: request.method,
      url: request.url,
      headers: request.headers,
      message,
      client: request.socket.getPeerCertificate?.().subject?.CN,
    }
    requests.push(seen)
    if (await intercept?.(seen, response)) return

    const { pathname, searchParams } = new URL(request.url, 'http://upstream')
    if (
      request.method === 'GET' &&
      !request.headers['mcp-session-id'] &&
      /\/(sse\/?|events)$/.test(pathname)
    ) {
      const transport = new SSEServerTransport('/messages', response)
      sessions.set(transport.sessionId, transport)
      return createServer().connect(transport)
    }
    const id = pathname === '/messages' ? searchParams.get('sessionId') : request.headers['mcp-session-id']
    if (id && !sessions.has(id)) return response.writeHead(404).end()
    if (pathname === '/messages') return sessions.get(id).handlePostMessage(request, response, message)
    if (id) return sessions.get(id).handleRequest(request, response, message)

    // A request outside any session is answered by itself, which keeps raw posts short.
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: message?.method === 'initialize' ? randomUUID : undefined,
      onsessioninitialized: (session) => void sessions.set(session, transport),
    })
    await createServer().connect(transport)
    return transport.handleRequest(request, response, message)
  }

  const port = await freePort()
  allowUpstream(port)
  const listen = () => (tls ? serveHttps(handle, port, tls) : serveHttp(handle, port))
  let server = await listen()
  return {
    port,
    url: `${server.url}/mcp`,
    sseUrl: `${server.url}/sse`,
    /** Everything received, oldest first. */
    requests,
    /** The requests that carried this JSON-RPC method. */
    received: (method: string) => requests.filter(({ message }) => message?.method === method),
    async stop() {
      await Promise.all([...sessions.values()].map((transport) => transport.close()))
      sessions.clear()
      await server.stop()
    },
    /** After `stop`, on the same port. */
    async start() {
      server = await listen()
    },
  }
}
