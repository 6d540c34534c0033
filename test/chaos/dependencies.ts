import { rm } from 'node:fs/promises'
import { join } from 'node:path'
import type { Teardown } from '@toolplane/dev-env/boot/teardown'
import { freePort, loopback } from '@toolplane/dev-env/ports'
import { startNats } from '@toolplane/dev-env/programs/nats'
import { startOpenFga } from '@toolplane/dev-env/programs/openfga'
import { startPostgres } from '@toolplane/dev-env/programs/postgres'
import { range } from 'es-toolkit'

/** A server that comes back on the same port with the same files. */
async function restartable(teardown: Teardown, launch, crashSignal = 'SIGKILL') {
  const server = {
    child: await launch(),
    async crash() {
      server.child.signal(crashSignal)
      await server.child.exited
    },
    async start() {
      server.child = await launch()
    },
  }
  teardown.add(() => server.child.stop())
  return Object.assign(server, { url: server.child.url })
}

async function startNatsNodes(dir: string, count: number, teardown: Teardown) {
  const routes = await Promise.all(range(count).map(async () => `nats://${loopback}:${await freePort()}`))
  return Promise.all(
    routes.map(async (route, index) => {
      const name = `nats-${index}`
      // Advertised addresses would let clients go round the links that carry the faults.
      const cluster = [
        '--cluster_name',
        'chaos',
        '--cluster',
        route,
        '--routes',
        routes.join(),
        '--no_advertise',
      ]
      const args = ['--name', name, ...(count > 1 ? cluster : [])]
      const options = { dir: join(dir, name), port: await freePort(), args }
      const wipe = () => rm(options.dir, { recursive: true, force: true })
      return Object.assign(await restartable(teardown, () => startNats(options)), { name, wipe })
    }),
  )
}

/** OpenFGA has a Postgres of its own, so that an outage of Toolplane's is not one of OpenFGA too. */
export async function startDependencies(dir: string, natsNodes: number, teardown: Teardown) {
  const postgresIn = async (name: string) => {
    const options = { dir: join(dir, name), port: await freePort(), settings: { fsync: 'off' } }
    // It ends every backend at once, and the next start replays the log.
    return restartable(teardown, () => startPostgres(options), 'SIGQUIT')
  }
  const postgres = await postgresIn('postgres')
  const options = {
    dir: join(dir, 'openfga'),
    databaseUrl: (await postgresIn('openfga-postgres')).url,
    port: await freePort(),
    grpcPort: await freePort(),
  }
  const openfga = await restartable(teardown, () => startOpenFga(options))
  return { postgres, openfga, nats: await startNatsNodes(dir, natsNodes, teardown) }
}
