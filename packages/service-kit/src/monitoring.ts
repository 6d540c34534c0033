import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import type { Registry } from 'prom-client'
import type { RunningService } from './service.ts'
import type { Address } from './settings.ts'

/** Serves `/healthz`, `/readyz` and `/metrics` for the services of one process. */
export async function serveMonitoring(
  { host, port }: Address,
  metrics: Registry,
  services: ReadonlyMap<string, RunningService>,
): Promise<{ address: Address; stop(): Promise<void> }> {
  const server = createServer(async (request, response) => {
    const answer = (status: number, body: string, type = 'text/plain') =>
      response.writeHead(status, { 'content-type': type }).end(body)
    if (request.url === '/healthz') return answer(200, 'ok\n')
    if (request.url === '/metrics') return answer(200, await metrics.metrics(), metrics.contentType)
    if (request.url !== '/readyz') return answer(404, 'not found\n')
    const causes = [...services].flatMap(([name, service]) => {
      const cause = service.unready()
      return cause ? `${name}: ${cause}\n` : []
    })
    return causes.length > 0 ? answer(503, causes.join('')) : answer(200, 'ready\n')
  })
  await once(server.listen(port, host), 'listening')
  return {
    address: { host, port: (server.address() as AddressInfo).port },
    async stop() {
      server.close().closeAllConnections()
      await once(server, 'close')
    },
  }
}
