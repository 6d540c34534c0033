import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { NodeStreamableHTTPServerTransport } from '@modelcontextprotocol/node'
import { LATEST_PROTOCOL_VERSION, SUPPORTED_PROTOCOL_VERSIONS } from '@modelcontextprotocol/server'
import { isRecord } from '@toolplane/model/schemaless'
import { type Connection, connect, type ServerOptions } from './connection.ts'
import { handshake } from './handshake.ts'
import { type Adapter, deliver, type Exchange, keepsUp, refuse } from './http.ts'
import { type Answer, type Call, notOffered, type Params } from './messages.ts'

interface Running {
  connection: Connection
  /** Its answer to `initialize`. */
  greeting: Record<string, unknown>
}

/** Between two starts. It doubles with each that fails. */
const firstPauseMs = 1000
const longestPauseMs = 16_000

/** The process has one client, so a change, a log message or a task belongs to no caller. */
const sharedCapabilities = ['tools', 'prompts', 'resources', 'completions']

/** A list of tasks would show every caller's. The rest an older server cannot know, and some end at such a request. */
const isWithheld = ({ capabilities }: Running['greeting'], method: string): boolean =>
  ['tasks/list', 'server/discover', 'subscriptions/listen'].includes(method) ||
  (method.startsWith('tasks/') && !(isRecord(capabilities) && capabilities.tasks))

function greet({ capabilities, serverInfo, instructions }: Running['greeting'], params?: Params): Answer {
  const offered = sharedCapabilities.filter((name) => isRecord(capabilities) && capabilities[name])
  const asked = SUPPORTED_PROTOCOL_VERSIONS.find((version) => version === params?.protocolVersion)
  return {
    result: {
      protocolVersion: asked ?? LATEST_PROTOCOL_VERSION,
      capabilities: Object.fromEntries(offered.map((name) => [name, {}])),
      serverInfo: serverInfo ?? { name: 'stdio', version: '0' },
      instructions,
    },
  }
}

/** One process answers all callers. It is started again whenever it ends. */
export function startSharedProcess(options: ServerOptions): Adapter {
  const stopping = new AbortController()
  /** By our own tokens, since two callers may choose the same. */
  const progressListeners = new Map<unknown, (params: Params) => void>()
  /** By session id and request id. That id only keeps callers from cancelling each other's calls, so any is taken. */
  const cancellers = new Map<string, () => void>()
  let lastToken = 0
  let connection: Connection
  let healthy = false

  function onCall({ id, method, params }: Call): void {
    if (id !== undefined) connection.send({ id, ...notOffered(method) })
    else if (method === 'notifications/progress' && params)
      progressListeners.get(params.progressToken)?.(params)
  }

  async function start(): Promise<Running> {
    stopping.signal.throwIfAborted()
    connection = connect(options, onCall)
    return { connection, greeting: await handshake(connection, options) }
  }

  const started = start()
  /** Callers wait for a start that is under way, or that follows a crash. After one that failed, they are refused. */
  let running = started

  async function keepRunning(): Promise<void> {
    for (let pauseMs = firstPauseMs; !stopping.signal.aborted; ) {
      const pause = sleep(pauseMs, undefined, { signal: stopping.signal }).catch(() => {})
      const failed = await running.then(
        () => undefined,
        (error: Error) => error,
      )
      healthy = !failed
      if (failed) {
        if (running !== started && !stopping.signal.aborted) options.report(failed.message)
        pauseMs = Math.min(pauseMs * 2, longestPauseMs)
        await pause
        running = start()
      } else {
        const how = await connection.ended
        if (!stopping.signal.aborted)
          options.report(`${options.command.words[0]} is being started again: ${how}`)
        pauseMs = firstPauseMs
        running = pause.then(start)
      }
    }
    await running.catch(() => {})
  }
  const kept = keepRunning()

  async function whenRunning(): Promise<Running | undefined> {
    const found = await running.catch(() => undefined)
    if (!found || found.connection.isOpen()) return found
    await found.connection.ended
    return running.catch(() => undefined)
  }

  async function serve(exchange: Exchange): Promise<void> {
    const { request, response, message } = exchange
    if (request.method === 'DELETE') return void response.end()
    if (!message) return void response.writeHead(405, { allow: 'POST, DELETE' }).end()
    if (message.method === 'initialize') response.setHeader('mcp-session-id', randomUUID())
    const session = request.headers['mcp-session-id']
    const keyOf = (id: unknown) => JSON.stringify([session, id])
    const transport = new NodeStreamableHTTPServerTransport({ sessionIdGenerator: undefined })
    const left = new AbortController()
    const token = ++lastToken
    response.once('close', () => {
      left.abort()
      progressListeners.delete(token)
      cancellers.delete(keyOf(message.id))
      void transport.close()
    })
    const found = await whenRunning()
    if (!found) return refuse(exchange, 503, 'the command is not running')
    if (response.closed) return

    const answer = ({ id, method, params }: Call): Answer | Promise<Answer> => {
      if (method === 'initialize') return greet(found.greeting, params)
      if (isWithheld(found.greeting, method)) return notOffered(method)
      if (session) cancellers.set(keyOf(id), () => void transport.close())
      const progressToken = params?._meta?.progressToken
      if (progressToken === undefined) return found.connection.request(method, params, left.signal)
      progressListeners.set(token, (progress) => {
        const notification = { method: 'notifications/progress', params: { ...progress, progressToken } }
        if (keepsUp(response)) void deliver(transport, notification, id)
      })
      const _meta = { ...params?._meta, progressToken: token }
      return found.connection.request(method, { ...params, _meta }, left.signal)
    }
    // Other notifications, and replies, would speak for every caller.
    transport.onmessage = async (call) => {
      if (message.method === 'notifications/cancelled') cancellers.get(keyOf(message.params?.requestId))?.()
      if ('method' in call && 'id' in call) await deliver(transport, { id: call.id, ...(await answer(call)) })
    }
    await transport.handleRequest(request, response, message)
  }

  return {
    started,
    serve,
    isHealthy: () => healthy,
    async stop() {
      stopping.abort()
      await connection?.stop()
      await kept
    },
  }
}
