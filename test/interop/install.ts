// The published clients and servers. They are no dependencies of Toolplane, so they live in the user's cache.
import { spawnSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { cp, mkdir, symlink } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { runToEnd } from '@toolplane/dev-env/child'
import { findProgram } from '@toolplane/dev-env/install/find-program'
import type { Program } from '@toolplane/dev-env/install/program'

/** From the checkout's root, since the installer runs as a bundle in another folder. */
export const pinFile = (name: string) => join('test/interop/pins', name)

const hasPython = spawnSync('python3', ['-c', 'import ensurepip, sys; assert sys.version_info >= (3, 11)'])

/** What this machine lacks to install them all, or nothing. */
export const lacking = hasPython.status === 0 ? undefined : 'python3 3.11 or later, with venv'

/** A folder of packages, named by its pins so that a change to them installs afresh. */
function pinned(
  command: string,
  files: string[],
  description: string,
  install: (prefix: string) => Promise<void>,
): Program {
  const pins = files.map((file) => readFileSync(pinFile(file), 'utf8')).join()
  const version = createHash('sha256').update(pins).digest('hex').slice(0, 8)
  const sources = [{ description, lacks: async () => lacking, install }]
  // No copy on PATH will do.
  return { command, version, oldestVersion: version, describe: async () => '', sources }
}

function npmPackages(): Program {
  const files = ['package.json', 'package-lock.json']
  return pinned('interop-npm', files, 'with npm', async (prefix) => {
    await mkdir(join(prefix, 'bin'), { recursive: true })
    for (const file of files) await cp(pinFile(file), join(prefix, file))
    await runToEnd('npm', ['ci', '--ignore-scripts', '--no-audit', '--no-fund'], { cwd: prefix })
    await symlink('../node_modules/.bin/mcp-inspector', join(prefix, 'bin/interop-npm'))
  })
}

function pythonPackages(name: string): Program {
  const [command, file] = [`interop-${name}`, `${name}.txt`]
  return pinned(command, [file], 'with pip', async (prefix) => {
    await runToEnd('python3', ['-m', 'venv', prefix])
    // Wheels only, so that installing runs none of their code.
    const install = ['install', '--no-deps', '--only-binary=:all:', '--requirement', pinFile(file)]
    await runToEnd(join(prefix, 'bin/python'), ['-m', 'pip', ...install])
    await symlink('python', join(prefix, 'bin', command))
  })
}

/** Each Python environment holds one version of the MCP SDK. */
export const packageSets = {
  npm: npmPackages(),
  'python-old': pythonPackages('python-old'),
  'python-1': pythonPackages('python-1'),
  'python-2': pythonPackages('python-2'),
}

export type PackageSet = keyof typeof packageSets

export async function installed(set: PackageSet, path: string): Promise<string> {
  const command = await findProgram(packageSets[set], { onProgress: console.error })
  return join(dirname(dirname(command)), path)
}
