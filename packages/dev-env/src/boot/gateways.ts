import { mkdir, rm } from 'node:fs/promises'
import { join } from 'node:path'
import { Bus, gatewayToken, natsSettings } from '@toolplane/events'
import { gatewayAgent } from '@toolplane/gateway-agent'
import { startLocalGateway } from '@toolplane/local-gateway'
import { keyOf, splitKey, World } from '@toolplane/model'
import { gatewayBrokerSecret, readSettings, startWorker } from '@toolplane/service-kit'
import { followWorld, openDatabase } from '@toolplane/store'
import { toolsetServer } from '@toolplane/toolset-server'
import { z } from 'zod'
import { reportingItsEnd, startChild } from '../child.ts'
import { credentialsDirectory } from '../dev-directory.ts'
import { loopback, loopbackUrl } from '../ports.ts'
import { type BootContext, type ServicePart, servicePart } from './context.ts'
import { Part, type Stoppable } from './part.ts'
import { Teardown } from './teardown.ts'

export interface GatewayReplica extends Stoppable {
  url: string
  configFile: string
  agent: ServicePart
  toolsets: ServicePart<Awaited<ReturnType<typeof toolsetServer.start>>>
  proxy: Part<Stoppable>
}

export const gatewayPortName = (replica: string): string => `gateway ${replica}`

/** An agent, its proxy, and a toolset-server that knows this proxy's port. Further replicas of one gateway each need their own `name`. */
export async function startGatewayReplica(
  context: BootContext,
  gateway: string,
  name = gateway,
): Promise<GatewayReplica> {
  const { environment, log, ports } = context
  const dir = join(context.dir, 'gateways', gatewayToken(name))
  const configFile = join(dir, 'config.json')
  const port = await ports.take(gatewayPortName(name))
  const url = loopbackUrl(port)
  // The last run's file may name other ports, and a proxy cannot move once it has started.
  await rm(dir, { recursive: true, force: true })
  await mkdir(dir, { recursive: true })

  const toolsetAddress = `${loopback}:${await ports.take(`toolsets ${name}`)}`
  const toolsetDir = join(dir, 'toolsets')
  await mkdir(toolsetDir)
  const toolsets = servicePart(context, toolsetServer, {
    TOOLPLANE_TOOLSET_BIND: toolsetAddress,
    TOOLPLANE_TOOLSET_DIR: toolsetDir,
    TOOLPLANE_GATEWAY_URLS: JSON.stringify({ [gateway]: url }),
  })
  const agent = servicePart(context, gatewayAgent, {
    TOOLPLANE_TOOLSET_ADDRESS: environment.TOOLPLANE_TOOLSET_ADDRESS ?? toolsetAddress,
    TOOLPLANE_BROKER_SECRET: gatewayBrokerSecret(
      String(environment.TOOLPLANE_BROKER_ROOT_SECRET),
      splitKey(gateway).namespace,
    ),
    TOOLPLANE_GATEWAY: gateway,
    TOOLPLANE_GATEWAY_URL: url,
    TOOLPLANE_PROXY_DIR: dir,
    TOOLPLANE_CREDENTIALS_DIR: credentialsDirectory(context.dir),
    TOOLPLANE_PROXY_PORT: String(port),
    TOOLPLANE_PROXY_MARKER_PORT: String(await ports.take(`marker ${name}`)),
    TOOLPLANE_PROXY_STATS_ADDRESS: `${loopback}:${await ports.take(`stats ${name}`)}`,
    TOOLPLANE_PROXY_READINESS_ADDRESS: `${loopback}:${await ports.take(`readiness ${name}`)}`,
  })
  const proxy = new Part<Stoppable>('proxy', async () =>
    environment.AGENTGATEWAY_BIN
      ? reportingItsEnd(
          startChild(environment.AGENTGATEWAY_BIN, ['-f', configFile], {
            // On SIGTERM it would go on serving while it drains.
            stopSignal: 'SIGKILL',
            onLine: (line) => log.debug({ gateway }, line),
          }),
          log,
        )
      : startLocalGateway({ configFile, log: log.child({ gateway }) }),
  )
  const teardown = new Teardown()
  await teardown.guard(async () => {
    await teardown.keep(agent).start()
    await teardown.keep(proxy).start()
    await teardown.keep(toolsets).start()
  })
  return { url, configFile, agent, proxy, toolsets, stop: teardown.stop }
}

export interface Gateways {
  /** By `namespace/name`. */
  replicas: ReadonlyMap<string, GatewayReplica>
  unready(): string | undefined
  /** Empty while `unready` says that nothing has been read. */
  world(): World
  /** Resolves when `world` holds all that had been stored. */
  catchUp(): Promise<unknown>
}

/** Keeps one replica running for every ToolGateway. */
export async function runGateways(
  context: BootContext,
  onRevision: (world: World) => void,
): Promise<Gateways> {
  const { environment, log, teardown } = context
  const replicas = new Map<string, GatewayReplica>()
  let latest = new World()
  let declared: Set<string> | undefined
  teardown.add(() => Promise.all([...replicas.values()].map((replica) => replica.stop())))

  const worker = teardown.keep(
    startWorker({ task: 'start the local proxies', log, everyMs: 60_000 }, async () => {
      for (const [key, replica] of replicas) {
        if (declared?.has(key)) continue
        replicas.delete(key)
        await replica.stop()
      }
      for (const key of declared ?? []) {
        if (!replicas.has(key)) replicas.set(key, await startGatewayReplica(context, key))
      }
    }),
  )

  const database = await openDatabase({ DATABASE_URL: String(environment.DATABASE_URL) })
  teardown.add(() => database.close())
  const bus = new Bus(readSettings(z.object(natsSettings), environment), log)
  teardown.add(() => bus.close())
  const follower = teardown.keep(
    followWorld({ database, bus, log }, (world) => {
      latest = world
      onRevision(world)
      declared = new Set(world.objects.all('ToolGateway').map(keyOf))
      worker.wake()
    }),
  )

  return {
    replicas,
    world: () => latest,
    catchUp: () => follower.catchUp(),
    unready() {
      if (!declared) return 'the gateways have not been read from the database'
      for (const key of declared) {
        const agent = replicas.get(key)?.agent
        const cause = agent ? agent.isRunning && agent.running.unready() : 'its proxy has not started'
        if (cause) return `gateway ${key}: ${cause}`
      }
      return undefined
    },
  }
}
