import { join } from 'node:path'
import { type Child, reportingItsEnd } from '../child.ts'
import { startNats } from '../programs/nats.ts'
import { startOpenFga } from '../programs/openfga.ts'
import type { BootContext } from './context.ts'
import { Part } from './part.ts'
import { allSettled } from './teardown.ts'

type Server = Child & { url: string; port: number }

export interface Dependencies {
  /** Absent when the environment names a server. */
  nats?: Part<Server>
  openFga?: Part<Server>
  urls: { DATABASE_URL: string; NATS_URL: string; OPENFGA_URL: string }
}

/** Starts whichever of NATS and OpenFGA the environment does not name. */
export async function startDependencies(context: BootContext): Promise<Dependencies> {
  const { dir, environment, onProgress, ports, teardown, log } = context
  const find = { environment, onProgress }

  const start = (name: string, launch: () => Promise<Server>) =>
    teardown.keep(new Part(name, async () => reportingItsEnd(await launch(), log))).start()

  const [nats, openFga] = await allSettled([
    environment.NATS_URL
      ? undefined
      : start('nats-server', async () =>
          startNats({ ...find, dir: join(dir, 'nats'), port: await ports.take('nats') }),
        ),
    environment.OPENFGA_URL
      ? undefined
      : start('openfga', async () =>
          startOpenFga({
            ...find,
            dir: join(dir, 'openfga'),
            port: await ports.take('openfga'),
            grpcPort: await ports.take('openfga grpc'),
          }),
        ),
  ])
  const urls = {
    DATABASE_URL: environment.DATABASE_URL || `pglite:${join(dir, 'database')}`,
    NATS_URL: nats?.running.url ?? String(environment.NATS_URL),
    OPENFGA_URL: openFga?.running.url ?? String(environment.OPENFGA_URL),
  }
  return { nats, openFga, urls }
}
