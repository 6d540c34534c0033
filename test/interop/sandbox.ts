import { serveHttp } from '@toolplane/dev-env/serve-http'
import { temporaryDirectory } from '../support/temporary-directory.ts'

/** Where others' programs run: each in an empty home, with none of the user's settings and no way out. */
export async function startSandbox() {
  // Node closes the connection of a CONNECT that nothing listens for.
  const deadEnd = await serveHttp((_, response) => response.writeHead(403).end())
  const proxy = { http_proxy: deadEnd.url, https_proxy: deadEnd.url, no_proxy: '127.0.0.1,localhost' }
  const noDesktop = { DBUS_SESSION_BUS_ADDRESS: 'disabled:', DBUS_SYSTEM_BUS_ADDRESS: 'disabled:' }
  const shared = { PATH: process.env.PATH, NODE_USE_ENV_PROXY: '1', ...proxy, ...noDesktop }
  return {
    stop: deadEnd.stop,
    /** Options for starting one program. */
    async place(env = {}) {
      const cwd = await temporaryDirectory()
      return { cwd, env: { ...shared, HOME: cwd, ...env } }
    },
  }
}

export type Sandbox = Awaited<ReturnType<typeof startSandbox>>
