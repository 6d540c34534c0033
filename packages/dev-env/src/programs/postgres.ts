import { randomBytes } from 'node:crypto'
import { chmod, chown, lstat, mkdir, readdir, realpath, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { type Child, runToEnd, startChild, untilAnswering } from '../child.ts'
import { DevError } from '../dev-error.ts'
import { printedBy } from '../install/describe.ts'
import { type FindOptions, findProgram } from '../install/find-program.ts'
import { condaForge } from '../install/package-managers.ts'
import type { Program } from '../install/program.ts'
import { freePort, loopback } from '../ports.ts'
import { readState, writeState } from '../state-file.ts'

const version = '18.6'
const debianHome = '/usr/lib/postgresql'

// Postgres refuses to run as root.
const nobody = process.getuid?.() === 0 ? { uid: 65_534, gid: 65_534 } : undefined

/** Root's home is closed to the user that Postgres runs as, and an installed Postgres cannot be moved. */
async function rootsOpenCache(): Promise<string> {
  const cache = '/var/tmp/toolplane-root'
  await mkdir(cache, { recursive: true, mode: 0o755 })
  const { uid, mode } = await lstat(cache)
  if (uid !== 0 || mode & 0o022) throw new DevError(`others can write to ${cache}. Remove it, and try again.`)
  return cache
}

export const postgresProgram: Program = {
  command: 'postgres',
  version,
  oldestVersion: '15.0.0',
  describe: printedBy(['--version'], nobody),
  cache: nobody && rootsOpenCache,
  directories: async () =>
    (await readdir(debianHome).catch(() => [])).reverse().map((major) => join(debianHome, major, 'bin')),
  sources: [condaForge(`postgresql=${version}`)],
}

export interface PostgresOptions extends FindOptions {
  /** As root, its parents must be open to other users, as the system's temporary directory is. */
  dir: string
  port?: number
  settings?: Record<string, string | number>
}

/** Its `url` is the superuser's, on database `postgres`. Started again on the same directory, it has the same data. */
export async function startPostgres(
  options: PostgresOptions,
): Promise<Child & { url: string; port: number }> {
  const { dir, port = await freePort() } = options
  const home = join(dir, 'server')
  await mkdir(home, { recursive: true, mode: 0o700 })
  if (nobody) await Promise.all([chmod(dir, 0o711), chown(home, nobody.uid, nobody.gid)])
  const bin = dirname(await realpath(await findProgram(postgresProgram, options)))
  const asOwner = { ...nobody, cwd: home, env: { PATH: '/usr/bin:/bin', LC_ALL: 'C' } }

  // A superuser can run commands, so other users of this machine must not get in.
  const passwordFile = join(dir, 'password.json')
  let password = await readState<string>(passwordFile)
  if (!password) {
    password = randomBytes(16).toString('hex')
    await writeFile(join(home, 'password'), password)
    const flags = ['--username=postgres', '--pwfile=password', '--auth=password', '--encoding=UTF8']
    await runToEnd(join(bin, 'initdb'), [...flags, '--no-sync', 'data'], asOwner)
    await writeState(passwordFile, password)
  }

  const settings = {
    port,
    listen_addresses: loopback,
    unix_socket_directories: '',
    // Leaves nothing in /dev/shm when killed.
    dynamic_shared_memory_type: 'mmap',
    max_connections: 500,
    ...options.settings,
  }
  let accepting = false
  const child = startChild(
    join(bin, 'postgres'),
    ['-D', 'data', ...Object.entries(settings).flatMap(([name, value]) => ['-c', `${name}=${value}`])],
    {
      ...asOwner,
      stopSignal: 'SIGINT',
      onLine(line) {
        accepting ||= line.includes('ready to accept connections')
      },
    },
  )
  await untilAnswering('postgres', child, async () => accepting)
  return { ...child, url: `postgres://postgres:${password}@${loopback}:${port}/postgres`, port }
}
