import { createHash, timingSafeEqual } from 'node:crypto'
import type { IncomingMessage, ServerResponse } from 'node:http'
import type { NodeStreamableHTTPServerTransport } from '@modelcontextprotocol/node'
import type { JSONRPCMessage } from '@modelcontextprotocol/server'
import { isRecord, limits } from '@toolplane/model/schemaless'
import { getStreamAsBuffer, MaxBufferError } from 'get-stream'
import type { Call, Id } from './messages.ts'

/** One HTTP request. Only a POST has a message. */
export interface Exchange {
  request: IncomingMessage
  response: ServerResponse
  message?: Partial<Call>
}

/** A stdio server as streamable HTTP. */
export interface Adapter {
  /** Rejects if the command's first process does not answer as an MCP server. */
  started: Promise<unknown>
  isHealthy(): boolean
  serve(exchange: Exchange): Promise<void>
  stop(): Promise<void>
}

export function refuse({ response, message }: Exchange, status: number, text: string): void {
  const body = { jsonrpc: '2.0', id: message?.id ?? null, error: { code: -32000, message: text } }
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body))
}

const digest = (text: string) => createHash('sha256').update(text).digest()

export const hasBearer = ({ headers }: IncomingMessage, token: string): boolean =>
  timingSafeEqual(digest(headers.authorization ?? ''), digest(`Bearer ${token}`))

/** Gives nothing when it has refused the request. */
export async function readExchange(request: IncomingMessage, response: ServerResponse) {
  const exchange: Exchange = { request, response }
  if (request.method !== 'POST') return exchange
  try {
    const body = request.iterator({ destroyOnReturn: false })
    const message = JSON.parse(String(await getStreamAsBuffer(body, { maxBuffer: limits.mcpBodyBytes })))
    if (isRecord(message)) return { ...exchange, message }
    refuse(exchange, 400, 'send one JSON-RPC message at a time')
  } catch (error) {
    request.resume()
    if (error instanceof MaxBufferError)
      refuse(exchange, 413, `the request is over ${limits.mcpBodyBytes} bytes`)
    else refuse(exchange, 400, 'the request is not JSON')
  }
  return undefined
}

/** The client may have left, and then there is no one to tell. */
export const deliver = (
  transport: NodeStreamableHTTPServerTransport,
  message: object,
  relatedRequestId?: Id,
) => transport.send({ jsonrpc: '2.0', ...message } as JSONRPCMessage, { relatedRequestId }).catch(() => {})

/** The transport queues without bound, so a client that has fallen behind is sent only its answers. */
export const keepsUp = (response: ServerResponse): boolean => !response.writableNeedDrain
