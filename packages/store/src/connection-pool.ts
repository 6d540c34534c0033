import { randomBytes } from 'node:crypto'
import type { Socket } from 'node:net'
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

/** Ends those of these silent connections for which Postgres is doing nothing, and says whether there were any. */
async function endLost(config: pg.ClientConfig, silent: Map<NamedClient, number>): Promise<boolean> {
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
    await new Promise((resolve) => setTimeout(resolve, sweepEveryMs))
    const lost = [...silent].flatMap(([client, traffic]) =>
      working.includes(client.name) || client.traffic() !== traffic ? [] : client,
    )
    for (const client of lost) client.socket.destroy(new Error('the connection to Postgres went silent'))
    // The server's end may hold the lock that every writer needs.
    if (lost.length > 0) await select('pg_terminate_backend(pid)', lost).catch(() => {})
    return lost.length > 0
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
  const pool = new pg.Pool({ ...config, Client: NamedClient })
  const watched = new Map<NamedClient, { traffic: number; sweeps: number }>()
  pool.on('error', () => {})
  pool.on('connect', (client) => {
    const named = client as unknown as NamedClient
    watched.set(named, { traffic: 0, sweeps: 0 })
    named.once('end', () => watched.delete(named))
  })

  let asking = false
  const sweeper = setInterval(async () => {
    const silent = new Map<NamedClient, number>()
    for (const [client, before] of watched) {
      const traffic = client.traffic()
      const sweeps = client.readyForQuery || traffic !== before.traffic ? 0 : before.sweeps + 1
      watched.set(client, { traffic, sweeps })
      if (sweeps >= silentSweeps) silent.set(client, traffic)
    }
    if (asking || silent.size === 0) return
    asking = true
    const idle = [...watched].filter(([client]) => client.readyForQuery)
    if (await endLost(config, silent)) {
      // Those that have been idle meanwhile most likely went the same way, and each would cost the same wait.
      for (const [client, { traffic }] of idle) if (client.traffic() === traffic) client.socket.destroy()
    }
    asking = false
  }, sweepEveryMs).unref()

  return { pool, close: () => pool.end().finally(() => clearInterval(sweeper)) }
}
