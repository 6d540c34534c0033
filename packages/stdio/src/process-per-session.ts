import { randomUUID } from 'node:crypto'
import { connect, type ServerOptions } from './connection.ts'
import { handshake } from './handshake.ts'
import { type Adapter, type Exchange, refuse } from './http.ts'
import { openSession, type Session } from './session.ts'

export interface SessionOptions extends ServerOptions {
  maxSessions: number
  idleMs: number
}

/** Gives each MCP session a process of its own. A session holds its place until that process has gone. */
export function startProcessPerSession(options: SessionOptions): Adapter {
  const sessions = new Map<string, Session>()
  let healthy = false

  // A command that cannot work should fail now, and not at its first caller.
  const trial = connect(options, () => {})
  const started = handshake(trial, options).then(async () => {
    await trial.stop()
    healthy = true
  })
  const tried = started.catch(() => {})

  async function serve(exchange: Exchange): Promise<void> {
    await tried
    const { request, response, message } = exchange
    if (response.closed) return
    if (!healthy) return refuse(exchange, 503, 'the command is not running')
    const given = request.headers['mcp-session-id']
    if (given)
      return sessions.get(String(given))?.serve(exchange) ?? refuse(exchange, 404, 'Session not found')
    if (message?.method !== 'initialize') return refuse(exchange, 400, 'start a session with initialize')
    if (sessions.size >= options.maxSessions)
      return refuse(
        exchange,
        503,
        `the server has its limit of ${options.maxSessions} sessions; try again later`,
      )
    const id = randomUUID()
    const session = openSession(id, options)
    sessions.set(id, session)
    void session.ended.then(() => sessions.delete(id))
    return session.serve(exchange)
  }

  return {
    started,
    serve,
    isHealthy: () => healthy,
    async stop() {
      await trial.stop()
      await tried
      healthy = false
      await Promise.all(Array.from(sessions.values(), (session) => session.end()))
    },
  }
}
