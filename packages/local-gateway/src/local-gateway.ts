import { once } from 'node:events'
import { createServer, type RequestListener, type Server } from 'node:http'
import {
  markerOf,
  markerPath,
  requestsCounter,
  synchronizedGauge,
  unauthorizedReasons,
} from '@toolplane/proxy-config'
import { type Address, type Logger, setting } from '@toolplane/service-kit'
import { Bridges } from './bridges.ts'
import { Dispatchers } from './dispatchers.ts'
import { handleRequest } from './handle-request.ts'
import { Sessions } from './sessions.ts'
import { watchConfig } from './watch-config.ts'

export interface LocalGatewayOptions {
  configFile: string
  log: Logger
  /** Where MCP clients are served. The marker is always on loopback. */
  host?: string
}

const serveText =
  (path: string, text: () => string): RequestListener =>
  (request, response) => {
    const found = request.url === path
    response
      .writeHead(found ? 200 : 404, { 'content-type': 'text/plain' })
      .end(found ? text() : 'route not found')
  }

/** Stands in for agentgateway, on the file that the gateway agent writes. */
export async function startLocalGateway({
  configFile,
  log,
  host = '127.0.0.1',
}: LocalGatewayOptions): Promise<{ stop(): Promise<void> }> {
  const config = await watchConfig(configFile, log)
  const unauthorized = { proxy: 0, bridge: 0 }
  const parts = {
    log,
    unauthorized,
    dispatchers: new Dispatchers(),
    bridges: new Bridges(),
    sessions: new Sessions(),
  }
  const servers: Server[] = []

  async function listen({ host, port }: Address, listener: RequestListener): Promise<void> {
    const server = createServer({ keepAliveTimeout: 600_000, maxHeaderSize: 256 * 1024 }, listener)
    await once(server.listen(port, host), 'listening')
    servers.push(server)
  }

  /** As in agentgateway, a count appears with its first request. */
  function metrics(): string {
    const counts = (['proxy', 'bridge'] as const)
      .filter((by) => unauthorized[by] > 0)
      .map(
        (by) => `${requestsCounter}{status="401",reason="${unauthorizedReasons[by]}"} ${unauthorized[by]}\n`,
      )
    return `# TYPE ${synchronizedGauge} gauge\n${synchronizedGauge} ${+config.synchronized}\n${counts.join('')}`
  }

  async function stop(): Promise<void> {
    const closed = servers.splice(0).map((server) => {
      server.close().closeAllConnections()
      return once(server, 'close')
    })
    parts.sessions.clear()
    parts.bridges.close()
    await Promise.all([...closed, config.stop(), parts.dispatchers.destroy()])
  }

  const { binds, config: addresses } = config.current.file
  try {
    await listen({ host, port: binds[0].port }, (request, response) =>
      handleRequest(parts, config.current, request, response),
    )
    await listen(setting.address.parse(addresses.statsAddr), serveText('/metrics', metrics))
    await listen(
      { host: '127.0.0.1', port: binds[1].port },
      serveText(markerPath, () => markerOf(config.current.file)),
    )
  } catch (error) {
    await stop()
    throw error
  }
  return { stop }
}
