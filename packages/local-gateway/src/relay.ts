import { once } from 'node:events'
import type { ServerResponse } from 'node:http'
import { frameMessage } from '@toolplane/gateway-protocol'
import { type RequestId, rpcCodes, rpcError } from './refusal.ts'
import { idForClient } from './request-ids.ts'
import type { ServerMessage } from './server-message.ts'
import type { Messages } from './upstream.ts'

/** The request that a stream answers. A GET stream has none. */
export interface Awaited {
  id: RequestId
  modern: boolean
  /** Gives the answer that the client gets for one with a result. */
  screen(answer: ServerMessage): Promise<string>
}

function forClient({ id, method, params, json }: ServerMessage, target: string, modern?: boolean): string {
  if (id === undefined || id === null) return json
  if (modern) throw new Error('a server may send no request; it must return an input_required result instead')
  return JSON.stringify({ jsonrpc: '2.0', id: idForClient(target, id), method, params })
}

/** Sends messages on as they come. The only answer to pass is the awaited one, and it ends the stream. */
export async function relay(
  response: ServerResponse,
  signal: AbortSignal,
  { target, messages }: { target: string; messages: Messages },
  awaited?: Awaited,
): Promise<void> {
  response.writeHead(200, { 'content-type': 'text/event-stream', 'cache-control': 'no-cache' })
  if (!Array.isArray(messages)) response.flushHeaders()
  let failure = 'the upstream gave no answer'
  try {
    for await (const message of messages) {
      // Reading on to the end, and not leaving at the answer, keeps the upstream's connection for reuse.
      if (response.writableEnded) continue
      if (!message.isAnswer) {
        const json = forClient(message, target, awaited?.modern)
        if (!response.write(frameMessage(json))) await once(response, 'drain', { signal })
      } else if (awaited && message.id === awaited.id) {
        const { id, result, error } = message
        const failed = () => JSON.stringify({ jsonrpc: '2.0', id, error })
        response.end(frameMessage(result === undefined ? failed() : await awaited.screen(message)))
      }
    }
  } catch (error) {
    failure = `${failure}: ${(error as Error).message}`
  }
  if (!response.writableEnded)
    response.end(awaited && frameMessage(rpcError(awaited.id, rpcCodes.internal, failure)))
}
