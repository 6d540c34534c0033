import type { ServerResponse } from 'node:http'
import { NodeStreamableHTTPServerTransport } from '@modelcontextprotocol/node'
import { limits } from '@toolplane/model/schemaless'
import { type Connection, connect, type ServerOptions } from './connection.ts'
import { deliver, type Exchange, keepsUp } from './http.ts'
import { type Answer, type Call, failure, type Id, type Params } from './messages.ts'

export interface Session {
  serve(exchange: Exchange): Promise<void>
  /** Resolves when its process has gone, however that came about. */
  ended: Promise<void>
  end(): Promise<void>
}

/** An open response. Without an id it is the session's GET stream. */
interface Stream {
  response: ServerResponse
  id?: Id
  progressToken?: Id
  cancel: AbortController
}

/** One client and a process of its own, which starts at the client's `initialize`. */
export function openSession(sessionId: string, options: ServerOptions & { idleMs: number }): Session {
  const transport = new NodeStreamableHTTPServerTransport({ sessionIdGenerator: () => sessionId })
  const streams = new Set<Stream>()
  /** The server's requests that came while no stream was open, as one for roots does. */
  const held: Call[] = []
  let connection: Connection | undefined
  let idle: NodeJS.Timeout | undefined
  let closed = false

  const ended = new Promise<void>((resolve) => {
    transport.onclose = () => {
      closed = true
      clearTimeout(idle)
      resolve(connection?.stop())
    }
  })
  // The answers to open calls go out first.
  const closeSoon = () => setImmediate(() => transport.close())

  /** Stdio does not say which call a message belongs to, except for progress. */
  function streamFor({ id, method, params }: Call): Stream | undefined {
    const open = [...streams].filter(({ response }) => keepsUp(response))
    const own = open.find(
      ({ progressToken }) => progressToken !== undefined && progressToken === params?.progressToken,
    )
    const call = open.findLast((stream) => stream.id !== undefined)
    const standing = open.find((stream) => stream.id === undefined)
    if (method === 'notifications/progress') return own ?? standing
    return id !== undefined || method === 'notifications/message' ? (call ?? standing) : (standing ?? call)
  }

  function toClient(call: Call): void {
    const stream = streamFor(call)
    if (stream) void deliver(transport, call, stream.id)
    else if (call.id === undefined) return
    else if (held.length < limits.stdioHeldRequests) held.push(call)
    else connection?.send({ id: call.id, ...failure('the client is not listening') })
  }

  async function initialize(params?: Params, signal?: AbortSignal): Promise<Answer> {
    try {
      connection = connect(options, toClient)
    } catch (error) {
      options.report(`cannot start a process: ${(error as Error).message}`)
      return failure('the server cannot start a process')
    }
    void connection.ended.then((how) => {
      if (!closed) options.report(`a session's ${options.command.words[0]} is gone: ${how}`)
      closeSoon()
    })
    return connection.initialize(params, signal)
  }

  const streamOf = (id: unknown) => [...streams].find((stream) => id !== undefined && stream.id === id)

  transport.onmessage = async (message) => {
    const { id, method, params } = message as Partial<Call>
    if (method === 'notifications/cancelled') return streamOf(params?.requestId)?.cancel.abort()
    if (method === undefined || id === undefined) return connection?.send(message)
    const stream = streamOf(id)
    const signal = stream?.cancel.signal
    const answer = await (connection?.request(method, params, signal) ?? initialize(params, signal))
    // Its response closes a moment later, and must be given nothing more.
    if (stream) streams.delete(stream)
    // A cancelled request gets no answer, but the transport forgets it only when given one.
    if (signal?.aborted) transport.closeSSEStream(id)
    await deliver(transport, { id, ...answer })
  }

  async function serve({ request, response, message }: Exchange): Promise<void> {
    const id = message?.method === undefined ? undefined : message.id
    const stream = {
      response,
      id,
      progressToken: message?.params?._meta?.progressToken,
      cancel: new AbortController(),
    }
    clearTimeout(idle)
    if (id !== undefined || request.method === 'GET') {
      streams.add(stream)
      // By then the transport has accepted or refused it.
      setImmediate(() => held.splice(0).forEach(toClient))
    }
    response.once('close', () => {
      streams.delete(stream)
      // Nothing is kept for a client to resume, so no one could get the answer.
      stream.cancel.abort()
      clearTimeout(idle)
      if (!connection) void transport.close()
      else if (streams.size === 0 && !closed) idle = setTimeout(() => transport.close(), options.idleMs)
    })
    await transport.handleRequest(request, response, message)
  }

  return {
    serve,
    ended,
    async end() {
      void connection?.stop()
      closeSoon()
      await ended
    },
  }
}
