import { once } from 'node:events'
import {
  Agent,
  type IncomingMessage,
  type OutgoingHttpHeaders,
  type ServerResponse,
  request as send,
} from 'node:http'
import type { Readable } from 'node:stream'
import type { Address } from './settings.ts'

/** A token with a thousand groups must fit. */
export const maxHeaderSize = 1024 * 1024

// An idle connection is closed from this end first, so that no request meets the other end's closing of it.
const agent = new Agent({ keepAlive: true, timeout: 30_000 })

/** Sends a request on, and breaks it off if the client leaves. Gives the answer, still unread. */
export async function forward(
  request: Readable & Pick<IncomingMessage, 'method' | 'url' | 'headers'>,
  response: ServerResponse,
  { host, port }: Address,
  headers: OutgoingHttpHeaders = {},
): Promise<IncomingMessage> {
  const { method, url: path } = request
  const onward = send({
    host,
    port,
    method,
    path,
    headers: { ...request.headers, connection: 'keep-alive', ...headers },
    agent,
    maxHeaderSize,
  })
  // A later failure shows in the answer's stream.
  onward.on('error', () => {})
  response.once('close', () => onward.destroy())
  const [answer] = await once(request.pipe(onward), 'response')
  return answer
}
