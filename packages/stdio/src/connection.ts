import { limits } from '@toolplane/model/schemaless'
import { type Command, startChildProcess } from './child-process.ts'
import { type Answer, type Call, failure, type Params } from './messages.ts'
import { readOutput } from './read-output.ts'
import { watchForHang } from './watchdog.ts'

export interface ServerOptions {
  command: Command
  /** Tells whoever runs the server. Unlike an answer, this may quote the server's output. */
  report(message: string): void
  hangMs?: number
}

export interface Connection {
  /** Never rejects: a request that is cancelled, or whose process ends, gets an error as its answer. */
  request(method: string, params?: Params, signal?: AbortSignal): Promise<Answer>
  /** Stops the process if it refuses or stays silent. */
  initialize(params?: Params, signal?: AbortSignal): Promise<Answer>
  /** Sends a notification, or the reply to a request of the server's. */
  send(message: object): void
  /** How it ended, with its last errors. */
  ended: Promise<string>
  isOpen(): boolean
  stop(): Promise<void>
}

const reportedJunkLines = 20

/** Starts a process and speaks JSON-RPC with it. `onCall` gets its notifications, and its requests but for pings. */
export function connect(options: ServerOptions, onCall: (call: Call) => void): Connection {
  const { command, report, hangMs = limits.stdioHangSeconds * 1000 } = options
  const [program] = command.words
  const child = startChildProcess(command)
  const awaited = new Map<unknown, (answer: Answer) => void>()
  let lastId = 0
  let junkLines = 0
  let endWatch: (() => void) | undefined
  /** What every request is told from now on. */
  let closed: Answer | undefined

  function close(why: string): void {
    closed ??= failure(why)
    endWatch?.()
    for (const settle of awaited.values()) settle(closed)
  }

  function stop(why = 'the server was stopped before it answered'): Promise<void> {
    close(why)
    return child.stop()
  }

  /** Gives the reason when it cannot be sent. */
  function send(message: Partial<Call> & Partial<Answer>): Answer | undefined {
    if (closed) return closed
    if (child.stdin.writableLength > limits.stdioUnreadBytes)
      return failure('the server is not reading its input')
    try {
      child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`)
    } catch {
      return failure('the request is nested too deeply', -32600)
    }
    // Some servers end at a ping that comes before `notifications/initialized`, which a client may also leave out.
    if (!endWatch && message.method && !['initialize', 'ping'].includes(message.method)) watch()
    return undefined
  }

  function request(method: string, params?: Params, signal?: AbortSignal): Promise<Answer> {
    const id = ++lastId
    const cancelled = failure('the request was cancelled')
    const refusal = signal?.aborted ? cancelled : send({ id, method, params })
    if (refusal) return Promise.resolve(refusal)
    return new Promise((resolve) => {
      function settle(answer: Answer): void {
        awaited.delete(id)
        signal?.removeEventListener('abort', cancel)
        resolve(answer)
      }
      function cancel(): void {
        if (method !== 'initialize') send({ method: 'notifications/cancelled', params: { requestId: id } })
        settle(cancelled)
      }
      awaited.set(id, settle)
      signal?.addEventListener('abort', cancel)
    })
  }

  function watch(): void {
    let pingId = 0
    const watched = {
      ping() {
        pingId = ++lastId
        // However much is unread: a refusal would pass for an answer.
        child.stdin.write(`{"jsonrpc":"2.0","id":${pingId},"method":"ping"}\n`)
        return new Promise((resolve) => awaited.set(pingId, resolve)).then(() => awaited.delete(pingId))
      },
      awaited() {
        const before = [...awaited.keys()].indexOf(pingId)
        return { before, after: awaited.size - before - 1 }
      },
    }
    endWatch = watchForHang(watched, hangMs, () => {
      report(`${program} stopped answering, and is being ended`)
      void stop('the server stopped answering, and was ended')
    })
  }

  async function initialize(params?: Params, signal?: AbortSignal): Promise<Answer> {
    const { stdioStartSeconds } = limits
    const timer = setTimeout(
      () => stop(`the server was silent for ${stdioStartSeconds} s`),
      stdioStartSeconds * 1000,
    )
    const answer = await request('initialize', params, signal)
    clearTimeout(timer)
    if (answer.error) void stop()
    return answer
  }

  child.stdout.on(
    'data',
    readOutput(limits.mcpResultBytes, {
      onAnswer: (id, answer) => awaited.get(id)?.(answer),
      onCall: (call) => void (call.method === 'ping' ? send({ id: call.id, result: {} }) : onCall(call)),
      onJunk(text) {
        if (++junkLines <= reportedJunkLines) report(`${program} printed a line that is not MCP: ${text}`)
      },
    }),
  )
  const ended = child.ended.then((status) => {
    close('the server ended before it answered')
    return [`it ended with ${status}`, ...child.lastErrors()].join('\n')
  })
  return {
    request,
    initialize,
    send,
    ended,
    isOpen: () => !closed && child.stdin.writable,
    stop: () => stop(),
  }
}
