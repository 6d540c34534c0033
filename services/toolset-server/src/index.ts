import { once } from 'node:events'
import { createServer } from 'node:http'
import { Bus } from '@toolplane/events'
import { contextVerifier } from '@toolplane/identity/agent-context'
import { defineService } from '@toolplane/service-kit'
import { maxHeaderSize } from '@toolplane/service-kit/forward'
import { openDirectory } from './directory/directory.ts'
import { openAdmission } from './identity/admit.ts'
import { settings } from './settings.ts'

/** Serves every gateway's Toolsets. Each request names its gateway, and each call goes back through that one. */
export const toolsetServer = defineService('toolset-server', settings, async (given, { log }) => {
  const bus = new Bus(given, log)
  const verifyContext = contextVerifier(given)
  const directory = await openDirectory(given, bus, log, verifyContext !== undefined)
  const admission = await openAdmission(given, directory, verifyContext, log)

  const server = createServer({ maxHeaderSize }, async (request, response) => {
    const admitted = await admission.admit(request)
    response.writeHead('status' in admitted ? admitted.status : 501).end()
  })
  const { host, port } = given.TOOLPLANE_TOOLSET_BIND
  await once(server.listen(port, host), 'listening')

  return {
    leased: directory.leased,
    unready: () => (directory.loaded() ? undefined : 'has not heard from a syncer yet'),
    async stop() {
      server.close().closeAllConnections()
      await directory.stop()
      admission.stop()
      await bus.close()
    },
  }
})
