import { randomBytes } from 'node:crypto'
import { existsSync } from 'node:fs'
import { chmod, chown, cp, mkdir, readdir, realpath, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { type Child, runToEnd, startChild, untilAnswering } from '../child.ts'
import { printedBy } from '../install/describe.ts'
import { type FindOptions, findProgram } from '../install/find-program.ts'
import { condaForge } from '../install/package-managers.ts'
import type { Program } from '../install/program.ts'
import { freePort, loopback } from '../ports.ts'
import { readState, writeState } from '../state-file.ts'

const version = '18.6'
const debianHome = '/usr/lib/postgresql'

export const postgresProgram: Program = {
  command: 'postgres',
  version,
  oldestVersion: '15.0.0',
  describe: printedBy('--version'),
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

// Postgres refuses to run as root.
const nobody = process.getuid?.() === 0 ? { uid: 65_534, gid: 65_534 } : undefined

/** The programs' directory, or a copy of it when it lies in a home that only root may enter. */
async function reachableBin(postgres: string, dir: string): Promise<string> {
  const bin = dirname(await realpath(postgres))
  if (!nobody || (await startChild(join(bin, 'postgres'), ['--version'], nobody).exited) === 0) return bin
  const copy = join(dir, 'programs')
  if (!existsSync(copy)) await cp(dirname(bin), copy, { recursive: true, verbatimSymlinks: true })
  await runToEnd('chmod', ['-R', 'a+rX', copy])
  return join(copy, 'bin')
}

/** Its `url` is the superuser's, on database `postgres`. Started again on the same directory, it has the same data. */
export async function startPostgres(
  options: PostgresOptions,
): Promise<Child & { url: string; port: number }> {
  const { dir, port = await freePort() } = options
  const home = join(dir, 'server')
  await mkdir(home, { recursive: true, mode: 0o700 })
  if (nobody) await Promise.all([chmod(dir, 0o711), chown(home, nobody.uid, nobody.gid)])
  const bin = await reachableBin(await findProgram(postgresProgram, options), dir)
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
