import { once } from 'node:events'
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { validateHostHeader } from '@modelcontextprotocol/server'
import { type Adapter, hasBearer, readExchange, refuse } from './http.ts'

export interface ListenerOptions {
  host: string
  port: number
  /** The bearer that every MCP request must carry. */
  token?: string
  /** The names that a Host header may hold. Without a list, any. */
  hostNames?: string[]
  /** The web pages whose requests are taken. */
  origins: string[]
}

export interface Drain {
  /** How long new calls are still taken, for a balancer that has not yet noticed. */
  delayMs: number
  /** How long calls under way then have to finish. */
  timeoutMs: number
}

/** Longer than a proxy keeps an idle connection, or it would send on one that we are closing. */
const keepAliveTimeout = 120_000
/** For the errors of calls that were cut to reach their clients. */
const lastWordsMs = 1000

/** Serves an adapter at /mcp and its health at /healthz. The adapter is started once the port is ours. */
export async function listen(options: ListenerOptions, startAdapter: () => Adapter) {
  const { host, port, token, hostNames, origins } = options
  const calls = new Set<Promise<unknown>>()
  let phase: 'serving' | 'leaving' | 'draining' = 'serving'

  function objection(request: IncomingMessage): [number, string] | undefined {
    const { origin, host } = request.headers
    if (token !== undefined && !hasBearer(request, token)) return [401, "send wrap's token as the bearer"]
    // A web page can reach loopback, and can point a name of its own at it.
    if (origin !== undefined && !origins.includes(origin))
      return [403, 'this Origin is not in --allow-origin']
    if (hostNames && !validateHostHeader(host, hostNames).ok)
      return [403, 'without a token, Host must name loopback']
    return undefined
  }

  async function handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const [path] = (request.url ?? '').split('?')
    if (path === '/healthz')
      return void response.writeHead(phase === 'serving' && adapter.isHealthy() ? 200 : 503).end()
    if (path !== '/mcp' && path !== '/mcp/')
      return refuse({ request, response }, 404, 'MCP is served at /mcp')
    const refusal = objection(request)
    if (refusal?.[0] === 401) response.setHeader('www-authenticate', 'Bearer')
    if (refusal) return refuse({ request, response }, ...refusal)
    const exchange = await readExchange(request, response)
    if (!exchange || response.closed) return
    // A call under way may still need its client's reply, or be cancelled.
    if (exchange.message?.method !== undefined && exchange.message.id !== undefined) {
      if (phase === 'draining') return refuse(exchange, 503, 'the server is stopping')
      const call: Promise<unknown> = new Promise((resolve) => response.once('close', resolve)).then(() =>
        calls.delete(call),
      )
      calls.add(call)
    }
    await adapter.serve(exchange)
  }

  const server = createServer({ keepAliveTimeout }, (request, response) => {
    handle(request, response).catch(() => response.destroy())
  })
  await once(server.listen(port, host), 'listening')
  const adapter = startAdapter()
  const callsEnded = (withinMs: number) =>
    Promise.race([Promise.all(calls), sleep(withinMs, undefined, { ref: false })])

  return {
    port: (server.address() as AddressInfo).port,
    started: adapter.started,
    async stop({ delayMs, timeoutMs }: Drain = { delayMs: 0, timeoutMs: 0 }): Promise<void> {
      phase = 'leaving'
      await sleep(delayMs)
      phase = 'draining'
      await callsEnded(timeoutMs)
      await adapter.stop()
      await callsEnded(lastWordsMs)
      server.close().closeAllConnections()
    },
  }
}
