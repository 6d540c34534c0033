import { randomBytes } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { authzBridge } from '@toolplane/authz-bridge'
import { catalogProber } from '@toolplane/catalog-prober'
import { createClient } from '@toolplane/client'
import { configPublisher } from '@toolplane/config-publisher'
import { decisionLogger } from '@toolplane/decision-logger'
import { agenticLayerApi, gatewayNamespace, keyOf, toolplaneApi } from '@toolplane/model'
import { routeService } from '@toolplane/route-service'
import { tokenBroker } from '@toolplane/token-broker'
import { tupleSyncer } from '@toolplane/tuple-syncer'
import { credentialsDirectory } from '../dev-directory.ts'
import { DevError } from '../dev-error.ts'
import { loadIdentity } from '../issuer/identity.ts'
import { mintToken, serveIssuer } from '../issuer/issuer.ts'
import { loopbackUrl } from '../ports.ts'
import { superviseCommands } from '../stdio/supervisor.ts'
import { type BootContext, servicePart } from './context.ts'
import { startDependencies } from './dependencies.ts'
import { findObject } from './find-object.ts'
import { gatewayPortName, runGateways } from './gateways.ts'
import { openPortBook } from './port-book.ts'
import { adminSubject, devSettings } from './settings.ts'

export interface BootOptions extends Omit<BootContext, 'ports'> {
  /** The API's, with the default gateway on the next. Zero picks free ports. */
  port: number
}

const defaultGateway = { namespace: gatewayNamespace, name: 'default' }
export const defaultGatewayKey = keyOf(defaultGateway)

const adminTokenSeconds = 365 * 24 * 3600
const readyWithinMs = 60_000

async function until(unready: () => string | undefined): Promise<void> {
  const deadline = performance.now() + readyWithinMs
  for (let cause = unready(); cause; cause = unready()) {
    if (performance.now() > deadline)
      throw new DevError(`not ready after ${readyWithinMs / 1000} s: ${cause}`)
    await sleep(10)
  }
}

/** Starts all of Toolplane in this process, and resolves when a call would work. `teardown` stops it. */
export async function boot({ port, ...options }: BootOptions) {
  const { dir, teardown } = options
  const ports = await openPortBook(dir, port !== 0, teardown)
  if (port !== 0) {
    await ports.insist('api', port)
    await ports.insist(gatewayPortName(defaultGatewayKey), port + 1)
  }
  // A web page can reach loopback, and whoever can write to OpenFGA can grant anything.
  const openFgaToken = options.environment.OPENFGA_URL ? undefined : randomBytes(32).toString('hex')
  const OPENFGA_TOKEN = openFgaToken ?? options.environment.OPENFGA_TOKEN
  const given = { ...options, environment: { ...options.environment, OPENFGA_TOKEN }, ports }

  const identity = await loadIdentity(dir)
  const issuerPort = await ports.take('issuer', Number(new URL(identity.issuer).port))
  const { jwksUrl } = teardown.keep(await serveIssuer(identity, issuerPort))
  const { urls, ...servers } = await startDependencies(given)
  const environment = { ...(await devSettings(given, { issuer: identity.issuer, jwksUrl })), ...urls }
  const context: BootContext = { ...given, environment }

  const services = {
    catalogProber: await teardown.keep(servicePart(context, catalogProber)).start(),
    routeService: await teardown.keep(servicePart(context, routeService)).start(),
    decisionLogger: await teardown.keep(servicePart(context, decisionLogger)).start(),
    tupleSyncer: await teardown.keep(servicePart(context, tupleSyncer)).start(),
    configPublisher: await teardown.keep(servicePart(context, configPublisher)).start(),
    authzBridge: await teardown.keep(servicePart(context, authzBridge)).start(),
    tokenBroker: await teardown
      .keep(servicePart(context, tokenBroker, { TOOLPLANE_CREDENTIALS_DIR: credentialsDirectory(dir) }))
      .start(),
  }
  const commands = await superviseCommands(context)
  const gateways = await runGateways(context, commands.noteRevision)

  function servicesUnready(): string | undefined {
    for (const part of Object.values(services)) {
      const cause = part.isRunning && part.running.unready()
      if (cause) return `${part.name}: ${cause}`
    }
    const { authzBridge: bridge, tupleSyncer: syncer } = services
    const unleased = bridge.isRunning && syncer.isRunning && !bridge.running.leased()
    if (unleased) return 'the bridge holds no lease'
    const waiting = [...gateways.replicas.values()].some(
      ({ toolsets }) => toolsets.isRunning && !toolsets.running.leased(),
    )
    return waiting && syncer.isRunning ? 'a toolset-server holds no lease' : undefined
  }
  /** Resolves when every part that has not been stopped can do its work. */
  const ready = () => until(() => servicesUnready() ?? gateways.unready())

  const api = loopbackUrl(await ports.take('api'))
  const token = await mintToken(identity, adminSubject, { api: true, lifetimeSeconds: adminTokenSeconds })
  const client = createClient({ url: api, token })
  await until(servicesUnready)
  const defaults = [
    { apiVersion: agenticLayerApi, kind: 'ToolGateway', metadata: defaultGateway, spec: {} },
    {
      apiVersion: toolplaneApi,
      kind: 'Toolset',
      metadata: defaultGateway,
      spec: { toolGatewayRef: defaultGateway, routes: ['*/*'] },
    },
  ] as const
  const stored = await Promise.all(defaults.map(({ kind }) => findObject(client, kind, defaultGateway)))
  const own = defaults.flatMap((fresh, index) => {
    const found = stored[index]
    return !found || found.metadata.manager === 'api' ? [found ?? fresh] : []
  })
  // Applying them as they stand changes nothing, and waits until the last run's state is in force again.
  if (own.length > 0) await client.apply(own, { wait: 'enforced', timeout: readyWithinMs / 1000 })
  await ready()
  await commands.follow(gateways, client)

  const endpoints = {
    api,
    gateway: loopbackUrl(await ports.take(gatewayPortName(defaultGatewayKey))),
    token,
    bridge: String(context.environment.TOOLPLANE_BRIDGE_ADDRESS),
    nats: urls.NATS_URL,
    openfga: {
      url: urls.OPENFGA_URL,
      storeId: String(services.tupleSyncer.running.storeId()),
      token: openFgaToken,
    },
  }
  return {
    endpoints,
    context,
    client,
    identity,
    servers,
    services,
    gateways: gateways.replicas,
    world: gateways.world,
    ready,
  }
}

export type Booted = Awaited<ReturnType<typeof boot>>
