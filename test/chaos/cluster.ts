import { randomUUID } from 'node:crypto'
import { appendFileSync } from 'node:fs'
import { chmod, mkdir, mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createClient } from '@toolplane/client'
import { Teardown } from '@toolplane/dev-env/boot/teardown'
import { loadIdentity } from '@toolplane/dev-env/issuer/identity'
import { apiAudience, gatewayAudience, mintToken, serveIssuer } from '@toolplane/dev-env/issuer/issuer'
import { freePort, loopback, loopbackUrl } from '@toolplane/dev-env/ports'
import { Bus } from '@toolplane/events'
import { loopbackHosts } from '@toolplane/model'
import { gatewayBrokerSecret } from '@toolplane/service-kit'
import { memoize } from 'es-toolkit'
import { testLog } from '../support/log.ts'
import { startAccountServers } from './accounts.ts'
import { startBalancer } from './balancer.ts'
import { buildInto } from './build.ts'
import { startCanary } from './canary.ts'
import { startDependencies } from './dependencies.ts'
import { startProxy } from './proxy.ts'
import { holdsToken, newRecord } from './record.ts'
import { type Replica, startReplica } from './replica.ts'
import { startUpstream } from './upstream.ts'
import { startWebhook } from './webhook.ts'

export interface ClusterOptions {
  natsNodes?: number
  environment?: Record<string, string>
  nodeFlags?: string[]
  /** Gets every process's log, and the faults. */
  logFile?: string
}

async function start(
  teardown: Teardown,
  { natsNodes = 1, nodeFlags = [], logFile, ...options }: ClusterOptions,
) {
  const dir = await mkdtemp(join(tmpdir(), 'toolplane-chaos-'))
  teardown.add(() => rm(dir, { recursive: true, force: true, maxRetries: 3 }))
  await chmod(dir, 0o711)
  const record = newRecord()
  const accounts = teardown.keep(await startAccountServers())
  /** By service, the name of the replica that last took its lease. */
  const leaders = new Map<string, string>()
  function log(source: string, line: string) {
    const led = /"msg":"leading ([\w-]+)"/.exec(line)?.[1]
    if (led) leaders.set(led, source)
    if (holdsToken(line) || accounts.holdsToken(line))
      record.leaks.push({ what: 'a token was logged', where: source })
    if (logFile) appendFileSync(logFile, `${new Date().toISOString()} ${source} ${line}\n`)
  }
  const build = await buildInto(join(dir, 'build'))
  const servers = await startDependencies(dir, natsNodes, teardown)
  const identity = await loadIdentity(dir)
  const { jwksUrl } = teardown.keep(await serveIssuer(identity, Number(new URL(identity.issuer).port)))
  const upstream = teardown.keep(await startUpstream(record))
  const webhook = teardown.keep(await startWebhook(record))
  teardown.keep(startCanary(servers.openfga.url, record))

  const auth = { issuer: identity.issuer, jwksUrl, audiences: [gatewayAudience] }
  const environment = {
    LOG_LEVEL: 'info',
    DATABASE_URL: servers.postgres.url,
    OPENFGA_URL: servers.openfga.url,
    NATS_URL: servers.nats.map(({ url }) => url).join(),
    NATS_REPLICAS: String(natsNodes),
    TOOLPLANE_GATEWAY_DEFAULTS: JSON.stringify({
      auth,
      allowedUpstreams: loopbackHosts,
      authorizationServers: [accounts.entry],
    }),
    TOOLPLANE_WAIT_FOR_GATEWAYS: 'true',
    TOOLPLANE_ADMINS: 'user:admin',
    TOOLPLANE_API_ISSUER: identity.issuer,
    TOOLPLANE_DRIFT_SCAN_SECONDS: '3',
    TOOLPLANE_DRAIN_SECONDS: '2',
    TOOLPLANE_WEBHOOKS: webhook.setting,
    // No browser goes there.
    TOOLPLANE_CONSOLE_URL: 'https://console.example.com',
    TOOLPLANE_CONSOLE_CLIENT_ID: 'console',
    TOOLPLANE_BROKER_KEYS: randomUUID(),
    TOOLPLANE_BROKER_ROOT_SECRET: randomUUID(),
    ...options.environment,
  }
  const replicas: Replica[] = []
  async function addReplica(service: string, index: number, own = {}) {
    const how = { program: [...nodeFlags, build.command], log, onCrash: (text) => record.crashes.push(text) }
    const replica = teardown.keep(await startReplica(service, index, { ...environment, ...own }, how))
    replicas.push(replica)
    return replica
  }
  const addListener = async (service: string, index: number, setting: string, own = {}) => {
    const port = await freePort()
    const { unready } = await addReplica(service, index, { [setting]: `${loopback}:${port}`, ...own })
    return { port, unready }
  }
  const both = <Part>(add: (index: number) => Promise<Part>) => Promise.all([add(0), add(1)])

  // All start at once on an empty database, so each run also tries the migrations from two replicas.
  const apis = await both((index) => addListener('route-service', index, 'TOOLPLANE_API_ADDRESS'))
  for (const service of ['catalog-prober', 'decision-logger', 'tuple-syncer', 'config-publisher'])
    await both((index) => addReplica(service, index))
  const bridges = await both((index) => addListener('authz-bridge', index, 'EXT_AUTHZ_GRPC_BIND'))
  const balancer = teardown.keep(await startBalancer(bridges))
  const brokers = await both((index) => addListener('token-broker', index, 'TOOLPLANE_BROKER_BIND'))
  const brokerBalancer = teardown.keep(await startBalancer(brokers))
  const proxyPorts = await both(() => freePort())
  const toolsetServers = await both(async (index) => {
    const stateDir = join(dir, `toolsets-${index}`)
    await mkdir(stateDir)
    return addListener('toolset-server', index, 'TOOLPLANE_TOOLSET_BIND', {
      TOOLPLANE_TOOLSET_DIR: stateDir,
      TOOLPLANE_GATEWAY_URLS: JSON.stringify({ 'tool-gateway/default': loopbackUrl(proxyPorts[index]) }),
    })
  })
  const toolsetBalancer = teardown.keep(await startBalancer(toolsetServers))
  const gateways = await both(async (index) => {
    const agentDir = join(dir, `gateway-${index}`)
    const port = proxyPorts[index]
    await mkdir(agentDir)
    await addReplica('gateway-agent', index, {
      TOOLPLANE_GATEWAY: 'tool-gateway/default',
      TOOLPLANE_BRIDGE_ADDRESS: balancer.address,
      TOOLPLANE_TOOLSET_ADDRESS: toolsetBalancer.address,
      TOOLPLANE_BROKER_ADDRESS: brokerBalancer.address,
      TOOLPLANE_BROKER_SECRET: gatewayBrokerSecret(environment.TOOLPLANE_BROKER_ROOT_SECRET, 'tool-gateway'),
      TOOLPLANE_PROXY_DIR: agentDir,
      TOOLPLANE_PROXY_PORT: String(port),
      TOOLPLANE_PROXY_MARKER_PORT: String(await freePort()),
      TOOLPLANE_PROXY_STATS_ADDRESS: `${loopback}:${await freePort()}`,
      TOOLPLANE_PROXY_READINESS_ADDRESS: `${loopback}:${await freePort()}`,
    })
    const name = `proxy-${index}`
    function onOffer(text: string) {
      for (const [path] of text.matchAll(/\/upstream\/[\w-]+/g)) {
        if (!record.offered.has(path)) record.offered.set(path, Date.now())
      }
    }
    const proxy = await startProxy(agentDir, build.proxy, { log: (line) => log(name, line), onOffer })
    return { name, url: loopbackUrl(port), ...teardown.keep(proxy) }
  })

  const bus = new Bus({ NATS_URL: environment.NATS_URL.split(','), NATS_REPLICAS: natsNodes }, testLog)
  teardown.add(() => bus.close())
  async function clientsFor(aud: string[], user = 'admin') {
    const token = await mintToken(identity, user, { claims: { aud } })
    return apis.map(({ port }) => createClient({ url: loopbackUrl(port), token }))
  }
  return {
    ...servers,
    dir,
    log,
    record,
    bus,
    upstream,
    accounts,
    webhook,
    balancer,
    toolsetBalancer,
    gateways,
    replicas,
    replicasOf: (service: string) => replicas.filter((replica) => replica.service === service),
    leaderOf: (service: string) => replicas.find(({ name }) => name === leaders.get(service)),
    clients: await clientsFor([apiAudience]),
    clientsOf: memoize((user: string) => clientsFor([apiAudience], user)),
    clientsWithGatewayToken: await clientsFor([apiAudience, gatewayAudience]),
    token: memoize((user: string) => mintToken(identity, user)),
    stop: teardown.stop,
  }
}

/** Two processes of every service and two proxies, on their own Postgres, NATS and OpenFGA. */
export function startCluster(options: ClusterOptions = {}) {
  const teardown = new Teardown()
  return teardown.guard(() => start(teardown, options))
}

export type Cluster = Awaited<ReturnType<typeof start>>
