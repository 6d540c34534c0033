import { readEvents } from '@toolplane/gateway-protocol'
import type { Dispatcher } from 'undici'
import { routingHeaders } from './protocol.ts'
import { readServerMessage, type ServerMessage } from './server-message.ts'
import {
  type Call,
  type Dial,
  decoded,
  hasType,
  isMessage,
  type Messages,
  readText,
  type Upstream,
} from './upstream.ts'

async function* streamed(body: AsyncIterable<Buffer>): AsyncGenerator<ServerMessage> {
  for await (const event of readEvents(body)) if (isMessage(event)) yield readServerMessage(event.data)
}

async function messagesOf(answer: Dispatcher.ResponseData): Promise<Messages> {
  if (hasType(answer, 'text/event-stream')) return streamed(decoded(answer))
  if (hasType(answer, 'application/json')) return [readServerMessage(await readText(decoded(answer)))]
  await answer.body.dump()
  throw new Error('unexpected content type')
}

/** An upstream that speaks streamable HTTP. */
export function httpUpstream(dial: Dial): Upstream {
  let session: string | undefined
  const inSession = (call: Call, own: Call['headers'] = {}): Call => ({
    ...call,
    headers: { ...call.headers, ...own, 'mcp-session-id': session },
  })
  return {
    async send(message, call) {
      const own = {
        'content-type': 'application/json',
        accept: 'text/event-stream, application/json',
        ...routingHeaders(message),
      }
      const answer = await dial({ ...inSession(call, own), method: 'POST', body: message.json })
      if (message.method === 'initialize') session ??= answer.headers['mcp-session-id']?.toString()
      if (message.id !== undefined) return messagesOf(answer)
      await answer.body.dump()
      return undefined
    },
    listen: async (call) =>
      messagesOf(await dial({ ...inSession(call, { accept: 'text/event-stream' }), method: 'GET' })),
    async end(call) {
      if (session) await (await dial({ ...inSession(call), method: 'DELETE' })).body.dump()
    },
    close() {},
  }
}
