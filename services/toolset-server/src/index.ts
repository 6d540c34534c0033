import { Bus } from '@toolplane/events'
import { contextVerifier } from '@toolplane/identity/agent-context'
import { defineService } from '@toolplane/service-kit'
import { createContext } from './context.ts'
import { openDirectory } from './directory/directory.ts'
import { startListener } from './http/listener.ts'
import { openAdmission } from './identity/admit.ts'
import { settings } from './settings.ts'

/** Serves every gateway's Toolsets. Each request names its gateway, and each call goes back through that one. */
export const toolsetServer = defineService('toolset-server', settings, async (given, runtime) => {
  const { log } = runtime
  const bus = new Bus(given, log)
  const verifyContext = contextVerifier(given)
  const directory = await openDirectory(given, bus, log, verifyContext !== undefined)
  const admission = await openAdmission(given, directory, verifyContext, log)

  const context = createContext(given, bus, directory, runtime)
  const drainMs = given.TOOLPLANE_TOOLSET_FINISH_SECONDS * 1000
  const listener = await startListener(context, admission.admit, given.TOOLPLANE_TOOLSET_BIND, drainMs)

  return {
    leased: directory.leased,
    unready: () => (directory.loaded() ? undefined : 'has not heard from a syncer yet'),
    drain: listener.drain,
    async stop() {
      await listener.stop()
      await context.close()
      await directory.stop()
      admission.stop()
      await bus.close()
    },
  }
})
