import { randomBytes } from 'node:crypto'
import type { Socket } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import pg from 'pg'

const sweepEveryMs = 500
const silentSweeps = 2
const connectTimeoutMs = 3000

/** Has a name of its own in `pg_stat_activity`. PgBouncer passes that on, unlike a process id. */
class NamedClient extends pg.Client {
  readonly name: string
  declare readyForQuery: boolean

  constructor(config: pg.ClientConfig = {}) {
    const name = `toolplane-${randomBytes(6).toString('hex')}`
    super({ ...config, application_name: name })
    this.name = name
    // A lost connection fails its query too. Unheard, the event would end the process.
    this.on('error', () => {})
  }

  get socket(): Socket {
    return this.connection.stream as Socket
  }

  traffic = (): number => this.socket.bytesRead + this.socket.bytesWritten - this.socket.writableLength
}

/** Connections, each with its traffic so far. */
type Quiet = Map<NamedClient, number>

const stillQuiet = (clients: Quiet): NamedClient[] =>
  [...clients].flatMap(([client, traffic]) => (client.traffic() === traffic ? client : []))

/** Ends the silent connections for which Postgres is doing nothing. */
async function endLost(config: pg.ClientConfig, silent: Quiet, idle: Quiet): Promise<void> {
  const witness = new NamedClient({ ...config, query_timeout: connectTimeoutMs })
  const select = (what: string, clients: NamedClient[], condition = 'true') =>
    witness.query<{ name: string }>(
      `select ${what} as name from pg_stat_activity where application_name = any ($1) and ${condition}`,
      [clients.map(({ name }) => name)],
    )
  try {
    const isWorking = "state = 'active' and wait_event_type is distinct from 'Client'"
    const working = await witness
      .connect()
      .then(() => select('application_name', [...silent.keys()], isWorking))
      .then(
        ({ rows }) => rows.map(({ name }) => name),
        // A server that refuses, say for want of connections, is there.
        (error) => (error instanceof pg.DatabaseError ? [...silent.keys()].map(({ name }) => name) : []),
      )
    // An answer may be on its way.
    await sleep(sweepEveryMs)
    const lost = stillQuiet(silent).filter(({ name }) => !working.includes(name))
    if (lost.length === 0) return
    // Those that have been idle meanwhile most likely went the same way, and each would cost the same wait.
    for (const { socket } of [...stillQuiet(idle), ...lost]) {
      socket.destroy(new Error('the connection to Postgres went silent'))
    }
    // The server's end may hold the lock that every writer needs.
    await select('pg_terminate_backend(pid)', lost).catch(() => {})
  } finally {
    void witness.end()
  }
}

/**
 * A failover or a firewall can drop connections without a word, and no timeout tells that from a slow query.
 * So when one goes silent, the server is asked over a new connection whether it is working on anything.
 */
export function openPool(connectionString: string): { pool: pg.Pool; close(): Promise<void> } {
  const config = { connectionString, connectionTimeoutMillis: connectTimeoutMs, keepAlive: true }
  const watched = new Map<NamedClient, { traffic: number; sweeps: number }>()
  const pool = new pg.Pool({
    ...config,
    Client: NamedClient,
    onConnect(client) {
      const named = client as NamedClient
      watched.set(named, { traffic: 0, sweeps: 0 })
      named.once('end', () => watched.delete(named))
      // Compiling a query takes far longer than running any of ours. PgBouncer would refuse this as a startup option.
      return client.query('set jit = off')
    },
  })
  pool.on('error', () => {})

  let asking = false
  const sweeper = setInterval(async () => {
    const silent: Quiet = new Map()
    const idle: Quiet = new Map()
    for (const [client, before] of watched) {
      const traffic = client.traffic()
      const sweeps = client.readyForQuery || traffic !== before.traffic ? 0 : before.sweeps + 1
      watched.set(client, { traffic, sweeps })
      if (sweeps >= silentSweeps) silent.set(client, traffic)
      if (client.readyForQuery) idle.set(client, traffic)
    }
    if (asking || silent.size === 0) return
    asking = true
    await endLost(config, silent, idle)
    asking = false
  }, sweepEveryMs).unref()

  return { pool, close: () => pool.end().finally(() => clearInterval(sweeper)) }
}
