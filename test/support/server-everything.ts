import { createServer } from '@modelcontextprotocol/server-everything/dist/server/index.js'
import { serveMcp } from './serve-mcp.ts'

/** The MCP project's reference server. Its own launcher listens on every interface, so it is served from here. */
export async function startServerEverything() {
  const cleanups = []
  const served = await serveMcp(() => {
    const { server, cleanup } = createServer()
    cleanups.push(() => cleanup(server.server.transport?.sessionId))
    return server
  })
  return {
    ...served,
    async stop() {
      for (const cleanup of cleanups.splice(0)) cleanup()
      await served.stop()
    },
  }
}
