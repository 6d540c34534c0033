import { once } from 'node:events'
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { loopback, loopbackUrl } from './ports.ts'

export interface HttpServer {
  url: string
  port: number
  stop(): Promise<void>
}

/** Serves on loopback only. */
export async function serveHttp(
  handle: (request: IncomingMessage, response: ServerResponse) => unknown,
  wantedPort = 0,
): Promise<HttpServer> {
  const server = createServer(async (request, response) => {
    try {
      await handle(request, response)
    } catch (error) {
      if (response.headersSent) response.destroy()
      else response.writeHead(500, { 'content-type': 'text/plain' }).end(String(error))
    }
  })
  await once(server.listen(wantedPort, loopback), 'listening')
  const { port } = server.address() as AddressInfo
  return {
    url: loopbackUrl(port),
    port,
    async stop() {
      if (!server.listening) return
      server.close().closeAllConnections()
      await once(server, 'close')
    },
  }
}
