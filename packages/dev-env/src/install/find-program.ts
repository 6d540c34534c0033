import { existsSync } from 'node:fs'
import { access, constants, mkdir, rm, writeFile } from 'node:fs/promises'
import { delimiter, join } from 'node:path'
import envPaths from 'env-paths'
import coerce from 'semver/functions/coerce.js'
import which from 'which'
import { DevError } from '../dev-error.ts'
import { withLock } from '../process-lock.ts'
import type { InstallContext, Program } from './program.ts'

export interface FindOptions extends Partial<InstallContext> {
  cache?: string
}

const programCache = (): string => join(envPaths('toolplane', { suffix: '' }).cache, 'programs')

const progressEverySeconds = 15

async function findOnMachine(program: Program, { environment }: InstallContext): Promise<string | undefined> {
  const path = [environment.PATH, ...((await program.directories?.()) ?? [])].filter(Boolean).join(delimiter)
  const copies = path ? await which(program.command, { path, all: true, nothrow: true }) : null
  for (const copy of copies ?? []) {
    const version = coerce(await program.describe(copy).catch(() => ''))
    if (version && version.compare(program.oldestVersion) >= 0) return copy
  }
  return undefined
}

async function install(program: Program, prefix: string, context: InstallContext): Promise<void> {
  const name = `${program.command} ${program.version}`
  const failures: string[] = []
  for (const source of program.sources) {
    const lacking = await source.lacks(context)
    if (lacking) {
      failures.push(`${source.description}: needs ${lacking}`)
      continue
    }
    context.onProgress(`Installing ${name} ${source.description}. This happens once.`)
    let seconds = 0
    const ticker = setInterval(() => {
      seconds += progressEverySeconds
      context.onProgress(`Still installing ${name} (${seconds} s)`)
    }, progressEverySeconds * 1000)
    try {
      await rm(prefix, { recursive: true, force: true })
      await source.install(prefix, context)
      await access(join(prefix, 'bin', program.command), constants.X_OK)
      return context.onProgress(`Installed ${name} in ${prefix}`)
    } catch (error) {
      failures.push(`${source.description}: ${(error as Error).message}`)
    } finally {
      clearInterval(ticker)
    }
  }
  await rm(prefix, { recursive: true, force: true })
  const remedy = `Put ${program.command} ${program.oldestVersion} or later on PATH. It could not be installed:`
  throw new DevError([remedy, ...failures].join('\n- '))
}

/** The path of a copy that is new enough: the machine's own, or else the pinned version in the user's cache. */
export async function findProgram(program: Program, options: FindOptions = {}): Promise<string> {
  const { environment = process.env, onProgress = () => {} } = options
  const context = { environment, onProgress }
  const own = await findOnMachine(program, context)
  if (own) return own

  const cache = options.cache ?? (await program.cache?.()) ?? programCache()
  const home = join(cache, `${program.command}-${program.version}`)
  // A conda environment cannot be moved into place, so a marker tells a whole install from an interrupted one.
  const [prefix, marker] = [join(home, 'prefix'), join(home, 'installed')]
  const path = join(prefix, 'bin', program.command)
  const installed = () => existsSync(marker) && existsSync(path)
  if (installed()) return path
  await mkdir(home, { recursive: true })
  await withLock(
    home,
    async () => {
      if (installed()) return
      await rm(marker, { force: true })
      await install(program, prefix, context)
      await writeFile(marker, '')
    },
    () => onProgress(`Waiting for another run to install ${program.command}`),
  )
  return path
}
