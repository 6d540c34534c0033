import { randomBytes } from 'node:crypto'
import { chmod, mkdir, mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createClient } from '@toolplane/client'
import { Teardown } from '@toolplane/dev-env/boot/teardown'
import { startChild } from '@toolplane/dev-env/child'
import { loadIdentity } from '@toolplane/dev-env/issuer/identity'
import { gatewayAudience, mintToken, serveIssuer, type TokenOptions } from '@toolplane/dev-env/issuer/issuer'
import { freePort, loopback, loopbackUrl } from '@toolplane/dev-env/ports'
import { startNats } from '@toolplane/dev-env/programs/nats'
import { startOpenFga } from '@toolplane/dev-env/programs/openfga'
import { startPostgres } from '@toolplane/dev-env/programs/postgres'
import { loopbackHosts } from '@toolplane/model'
import { openDatabase } from '@toolplane/store'
import { sql } from 'drizzle-orm'
import { startHelperProcess } from './helper-process.ts'
import { type ServiceProcess, startService, untilLeased } from './service-process.ts'
import { startUpstream } from './upstream.ts'
import { manifest } from './workload.ts'

const serviceNames = [
  'route-service',
  'catalog-prober',
  'decision-logger',
  'tuple-syncer',
  'config-publisher',
  'authz-bridge',
  'gateway-agent',
  'toolset-server',
] as const
type ServiceName = (typeof serviceNames)[number]

/** Postgres as it is installed, with fsync on, holding both Toolplane's database and OpenFGA's. */
async function startDependencies(dir: string, teardown: Teardown) {
  const postgres = teardown.keep(await startPostgres({ dir: join(dir, 'postgres') }))
  const database = await openDatabase({ DATABASE_URL: postgres.url })
  teardown.add(() => database.close())
  await database.db.execute(sql`create database openfga`)
  const databaseUrl = postgres.url.replace(/postgres$/, 'openfga')
  const openfga = teardown.keep(await startOpenFga({ dir: join(dir, 'openfga'), databaseUrl }))
  const nats = teardown.keep(await startNats({ dir: join(dir, 'nats') }))
  return {
    database,
    openFgaDatabaseUrl: databaseUrl,
    urls: { DATABASE_URL: postgres.url, OPENFGA_URL: openfga.url, NATS_URL: nats.url },
  }
}

async function start(teardown: Teardown, given: Record<string, string>) {
  const dir = await mkdtemp(join(tmpdir(), 'toolplane-bench-'))
  teardown.add(() => rm(dir, { recursive: true, force: true, maxRetries: 3 }))
  await Promise.all([chmod(dir, 0o711), mkdir(join(dir, 'proxy'))])
  const { urls, ...databases } = await startDependencies(dir, teardown)
  const identity = await loadIdentity(dir)
  const { jwksUrl } = teardown.keep(await serveIssuer(identity, Number(new URL(identity.issuer).port)))
  const address = async () => `${loopback}:${await freePort()}`
  const [api, bridge, toolsets, proxyPort, markerPort] = [
    await address(),
    await address(),
    await address(),
    await freePort(),
    await freePort(),
  ]
  const auth = { issuer: identity.issuer, jwksUrl, audiences: [gatewayAudience] }
  const environment = {
    ...urls,
    CAIPE_AGENT_CONTEXT_HMAC_SECRET: randomBytes(16).toString('hex'),
    TOOLPLANE_SERVICE_SECRET: randomBytes(32).toString('hex'),
    TOOLPLANE_GATEWAY_DEFAULTS: JSON.stringify({ auth, allowedUpstreams: loopbackHosts }),
    TOOLPLANE_WAIT_FOR_GATEWAYS: 'true',
    // One section measures a scan. Otherwise it would fall on a different one in each run.
    TOOLPLANE_DRIFT_SCAN_SECONDS: '86400',
    TOOLPLANE_ADMINS: 'user:admin',
    TOOLPLANE_API_ADDRESS: api,
    TOOLPLANE_API_ISSUER: identity.issuer,
    EXT_AUTHZ_GRPC_BIND: bridge,
    TOOLPLANE_BRIDGE_ADDRESS: bridge,
    TOOLPLANE_TOOLSET_BIND: toolsets,
    TOOLPLANE_TOOLSET_ADDRESS: toolsets,
    TOOLPLANE_TOOLSET_DIR: dir,
    TOOLPLANE_GATEWAY_URLS: JSON.stringify({ 'tool-gateway/default': loopbackUrl(proxyPort) }),
    TOOLPLANE_GATEWAY: 'tool-gateway/default',
    TOOLPLANE_GATEWAY_URL: loopbackUrl(proxyPort),
    TOOLPLANE_PROXY_DIR: join(dir, 'proxy'),
    TOOLPLANE_PROXY_PORT: String(proxyPort),
    TOOLPLANE_PROXY_MARKER_PORT: String(markerPort),
    TOOLPLANE_PROXY_STATS_ADDRESS: await address(),
    TOOLPLANE_PROXY_READINESS_ADDRESS: await address(),
    ...given,
  }

  const services = {} as Record<ServiceName, ServiceProcess>
  teardown.add(() => Promise.all(Object.values(services).map((service) => service.stop())))
  /** Stops a service if it runs, and starts it with these settings changed. */
  async function restart(name: ServiceName, changed: Record<string, string> = {}): Promise<ServiceProcess> {
    await services[name]?.stop()
    services[name] = await startService(name, { ...environment, ...changed })
    return services[name]
  }
  for (const name of serviceNames) await restart(name)
  const configFile = join(environment.TOOLPLANE_PROXY_DIR, 'config.json')
  const realProxy = process.env.AGENTGATEWAY_BIN
  teardown.keep(
    realProxy
      ? startChild(realProxy, ['-f', configFile], { stopSignal: 'SIGKILL' })
      : startHelperProcess('local-gateway', configFile),
  )

  const token = (subject: string, options?: TokenOptions) => mintToken(identity, subject, options)
  const [apiUrl, adminToken] = [`http://${api}`, await token('admin', { api: true })]
  const client = createClient({ url: apiUrl, token: adminToken })
  const enforce = (manifests: object[]) => client.apply(manifests, { wait: 'enforced', timeout: 300 })
  await services['route-service'].ready()
  await enforce([
    manifest('ToolGateway', 'tool-gateway', 'default', {}),
    manifest('Toolset', 'tool-gateway', 'default', { routes: ['*/*'] }),
  ])
  await untilLeased(services['authz-bridge'])
  await services['toolset-server'].ready()
  const upstream = teardown.keep(await startUpstream())
  const { stop } = teardown
  return {
    ...databases,
    dir,
    environment,
    services,
    restart,
    configFile,
    token,
    apiUrl,
    adminToken,
    client,
    enforce,
    upstream,
    stop,
  }
}

/** Every service as a process of its own, with one gateway, its Toolset and nothing else declared. */
export function startInstallation(environment: Record<string, string> = {}) {
  const teardown = new Teardown()
  return teardown.guard(() => start(teardown, environment))
}

export type Installation = Awaited<ReturnType<typeof start>>
