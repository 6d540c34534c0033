import { freePort } from '@toolplane/dev-env/ports'
import { mapValues } from 'es-toolkit'
import { spawnService } from '../../bench/support/service-process.ts'
import { startTcpProxy } from '../support/tcp-proxy.ts'

const needs = {
  'route-service': ['DATABASE_URL', 'NATS_URL'],
  'catalog-prober': ['NATS_URL'],
  'decision-logger': ['DATABASE_URL', 'NATS_URL'],
  'tuple-syncer': ['DATABASE_URL', 'NATS_URL', 'OPENFGA_URL'],
  'config-publisher': ['DATABASE_URL', 'NATS_URL'],
  'authz-bridge': ['NATS_URL', 'OPENFGA_URL'],
  'toolset-server': ['NATS_URL'],
  'token-broker': ['DATABASE_URL', 'NATS_URL'],
  'gateway-agent': ['NATS_URL'],
}

/** One process of a service. It reaches each dependency over links of its own, which faults can break. */
export async function startReplica(service: string, index: number, environment, { program, log, onCrash }) {
  const name = `${service}-${index}`
  const links: Record<string, Awaited<ReturnType<typeof startTcpProxy>>[]> = {}
  for (const setting of needs[service]) {
    links[setting] = await Promise.all(environment[setting].split(',').map((url) => startTcpProxy(url)))
  }
  const linked = { ...environment, ...mapValues(links, (each) => each.map(({ url }) => url).join()) }
  const port = await freePort()
  let ending = false

  function spawn(given: string[]) {
    const process = spawnService(service, linked, { port, program: given, onLine: (line) => log(name, line) })
    ending = false
    void process.exited.then(
      (status) =>
        (ending && [0, 'SIGKILL', 'SIGTERM'].includes(status)) || onCrash(`${name}: ${process.ending()}`),
    )
    return process
  }

  const replica = {
    name,
    service,
    links,
    process: spawn(program),
    /** Gives the exit code, or the signal. */
    end(signal: NodeJS.Signals) {
      ending = true
      replica.process.signal(signal)
      return replica.process.exited
    },
    start(other = program) {
      replica.process = spawn(other)
    },
    unready: (): Promise<string | undefined> =>
      fetch(`${replica.process.url}/readyz`, { signal: AbortSignal.timeout(5000) })
        .then(async (answer) => ((await answer.text()) && answer.ok ? undefined : `${name} is not ready`))
        .catch(() => `${name} does not answer`),
    metric: (prefix: string) => replica.process.metric(prefix, AbortSignal.timeout(5000)),
    async stop() {
      await replica.end('SIGKILL')
      await Promise.all(Object.values(links).flatMap((each) => each.map((link) => link.stop())))
    },
  }
  return replica
}

export type Replica = Awaited<ReturnType<typeof startReplica>>
