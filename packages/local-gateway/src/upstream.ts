import type { IncomingHttpHeaders } from 'node:http'
import { pipeline, type Readable } from 'node:stream'
import { createBrotliDecompress, createUnzip } from 'node:zlib'
import { limits } from '@toolplane/model'
import { type ProxyTarget, redirectNotice } from '@toolplane/proxy-config'
import { formatAddress } from '@toolplane/service-kit'
import getStream from 'get-stream'
import type { Dispatcher } from 'undici'
import type { ClientMessage } from './client-message.ts'
import { Refusal } from './refusal.ts'
import type { ServerMessage } from './server-message.ts'

/** What one client request lends to the upstream request made for it. */
export interface Call {
  headers: IncomingHttpHeaders
  /** Takes the place of any parameter of that name in the target's path. */
  query?: [name: string, value: string]
  /** Gets the token for Authorization, once the upstream is about to be asked. */
  bearer?(): Promise<string>
  signal: AbortSignal
}

export type Messages = AsyncIterable<ServerMessage> | Iterable<ServerMessage>

/** One MCP session with an upstream. */
export interface Upstream {
  /** Gives nothing for a message that is no request. */
  send(message: ClientMessage, call: Call): Promise<Messages | undefined>
  listen(call: Call): Promise<Messages>
  /** Tells the upstream that the session is over. */
  end(call: Call): Promise<void>
  /** Lets go of any connection that it holds. */
  close(): void
}

export type Dial = (
  options: Call & { method: 'GET' | 'POST' | 'DELETE'; path?: string; body?: string },
) => Promise<Dispatcher.ResponseData>

export const readText = (body: AsyncIterable<Buffer>): Promise<string> =>
  getStream(body, { maxBuffer: limits.mcpResultBytes })

function withQuery(path: string, query: [name: string, value: string]): string {
  const [pathname, ...search] = path.split('?')
  const parameters = new URLSearchParams(search.join('?'))
  parameters.set(...query)
  return `${pathname}?${parameters}`
}

const droppedFromFailures = [
  'location',
  'mcp-session-id',
  'connection',
  'keep-alive',
  'content-length',
  'transfer-encoding',
]

/** Requests go to the target's origin and no other: a redirect is a failure, and its Location is dropped. */
export function dialler(dispatcher: Dispatcher, target: ProxyTarget): Dial {
  const endpoint = 'mcp' in target ? target.mcp : target.sse
  const origin = `${target.policies?.backendTLS ? 'https' : 'http'}://${formatAddress(endpoint)}`
  return async ({ path = endpoint.path, query, bearer, ...options }) => {
    if (bearer) options.headers = { ...options.headers, authorization: `Bearer ${await bearer()}` }
    const answer = await dispatcher.request({
      ...options,
      origin,
      path: query ? withQuery(path, query) : path,
    })
    if (answer.statusCode < 300) return answer
    const kept = Object.entries(answer.headers).filter(([name]) => !droppedFromFailures.includes(name))
    const redirects = answer.statusCode < 400
    if (redirects && answer.headers.location) kept.push(['proxy-status', redirectNotice])
    throw new Refusal(
      redirects ? 502 : answer.statusCode,
      await readText(answer.body),
      Object.fromEntries(kept),
    )
  }
}

/** No encoding is asked for, but some upstreams compress anyway. */
export function decoded({ headers, body }: Dispatcher.ResponseData): Readable {
  const encoding = String(headers['content-encoding'])
  if (!['gzip', 'deflate', 'br'].includes(encoding)) return body
  return pipeline(body, encoding === 'br' ? createBrotliDecompress() : createUnzip(), () => {})
}

export const hasType = ({ headers }: { headers: IncomingHttpHeaders }, type: string): boolean =>
  String(headers['content-type']).startsWith(type)

export const isMessage = ({ event = 'message', data }: { event?: string; data: string }): boolean =>
  event === 'message' && data !== ''
