import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createServer } from 'node:net'
import { loadIdentity } from '@toolplane/dev-env/issuer/identity'
import { apiAudience, mintToken, serveIssuer } from '@toolplane/dev-env/issuer/issuer'
import { freePort } from '@toolplane/dev-env/ports'
import { routeService } from '@toolplane/route-service'
import { signServiceToken } from '@toolplane/service-kit'
import { builtCommand } from './command.ts'
import { eventually } from './eventually.ts'
import { testLog } from './log.ts'
import { testResolver } from './resolver.ts'
import { createDatabase } from './servers.ts'
import { temporaryDirectory } from './temporary-directory.ts'

const serviceSecret = 'the service secret of a lone route service'

/** The built command resolves names for real, so give it no ToolGateway: then it serves and probes no route. */
function spawnBuilt(environment, heapMiB: number) {
  const args = [`--max-old-space-size=${heapMiB}`, builtCommand, 'serve', 'route-service']
  const env = { ...environment, LOG_LEVEL: 'error' }
  const child = spawn(process.execPath, args, { env, stdio: ['ignore', 'ignore', 'inherit'] })
  const ended = once(child, 'exit')
  return { pid: child.pid, stop: () => child.kill('SIGKILL') && ended }
}

/** The API with no NATS and no other service, so nothing acts on what it stores. `heapMiB` runs the built command. */
export async function startLoneRouteService({ heapMiB }: { heapMiB?: number } = {}) {
  const identity = await loadIdentity(await temporaryDirectory())
  const issuer = await serveIssuer(identity, await freePort())
  const noNats = createServer((socket) => socket.destroy()).listen(0, '127.0.0.1')
  await once(noNats, 'listening')
  const address = `127.0.0.1:${await freePort()}`
  const environment = {
    DATABASE_URL: await createDatabase(),
    NATS_URL: `nats://127.0.0.1:${noNats.address().port}`,
    TOOLPLANE_API_ADDRESS: address,
    TOOLPLANE_API_ISSUER: identity.issuer,
    TOOLPLANE_API_JWKS_URL: issuer.jwksUrl,
    TOOLPLANE_API_AUDIENCE: apiAudience,
    TOOLPLANE_SERVICE_SECRET: serviceSecret,
    TOOLPLANE_ADMINS: 'user:alice,user:bob,user:carol',
  }
  const service = heapMiB
    ? spawnBuilt(environment, heapMiB)
    : await routeService.start(environment, { log: testLog, resolve: testResolver })
  const url = `http://${address}`
  const token = (subject: string) => mintToken(identity, subject, { api: true })
  const request = async (path: string, { as = 'user:alice', headers = {}, ...init } = {}) =>
    fetch(url + path, { ...init, headers: { authorization: `Bearer ${await token(as)}`, ...headers } })
  await eventually(async () => (await request('/v1/whoami')).ok, 120_000)
  return {
    url,
    pid: service.pid,
    token,
    operatorToken: () => signServiceToken(serviceSecret, 'operator', 'kubernetes'),
    request,
    async stop() {
      await service.stop()
      await issuer.stop()
      noNats.close()
    },
  }
}
