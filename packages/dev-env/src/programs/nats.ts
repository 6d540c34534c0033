import { once } from 'node:events'
import { mkdir, writeFile } from 'node:fs/promises'
import { connect } from 'node:net'
import { join } from 'node:path'
import { type Child, startChild, untilAnswering } from '../child.ts'
import { printedBy } from '../install/describe.ts'
import { type FindOptions, findProgram } from '../install/find-program.ts'
import { goInstall } from '../install/package-managers.ts'
import type { Program } from '../install/program.ts'
import { goPlatform, releaseArchive } from '../install/release-archive.ts'
import { freePort, loopback } from '../ports.ts'

const version = '2.15.3'
const release = `https://github.com/nats-io/nats-server/releases/download/v${version}`

export const natsProgram: Program = {
  command: 'nats-server',
  version,
  oldestVersion: '2.11.0',
  describe: printedBy(['--version']),
  sources: [
    goInstall(`github.com/nats-io/nats-server/v2@v${version}`),
    releaseArchive({
      url: `${release}/nats-server-v${version}-${goPlatform.os}-${goPlatform.arch}.tar.gz`,
      checksumsUrl: `${release}/SHA256SUMS`,
      strip: 1,
    }),
  ],
}

export interface NatsOptions extends FindOptions {
  /** Where JetStream keeps its files. */
  dir: string
  port?: number
  args?: string[]
}

/** It accepts clients only once JetStream is up. */
async function greets(port: number): Promise<boolean> {
  const socket = connect(port, loopback)
  await once(socket, 'data', { signal: AbortSignal.timeout(2000) }).finally(() => socket.destroy())
  return true
}

// A stream reserves its whole bound, by default out of the free disk. Ours would need 2.7 GiB of it just to exist.
const config = 'jetstream { max_file_store: 1024TB }\n'

export async function startNats(options: NatsOptions): Promise<Child & { url: string; port: number }> {
  const { dir, port = await freePort(), args = [] } = options
  const configFile = join(dir, 'dev.conf')
  await mkdir(dir, { recursive: true })
  await writeFile(configFile, config)
  const child = startChild(await findProgram(natsProgram, options), [
    ...['--addr', loopback, '--port', String(port)],
    ...['--jetstream', '--store_dir', dir, '--config', configFile],
    ...args,
  ])
  await untilAnswering('nats-server', child, () => greets(port))
  return { ...child, url: `nats://${loopback}:${port}`, port }
}
