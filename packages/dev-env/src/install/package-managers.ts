import { readdir } from 'node:fs/promises'
import { join } from 'node:path'
import which from 'which'
import { runToEnd } from '../child.ts'
import type { InstallContext, Source } from './program.ts'
import { unpack } from './release-archive.ts'

async function onPath(commands: string[], { environment }: InstallContext): Promise<string | undefined> {
  const path = environment.PATH
  const found = path ? await Promise.all(commands.map((name) => which(name, { path, nothrow: true }))) : []
  return found.find((command) => command !== null)
}

/** A source that runs the first of these tools that the machine has. */
function throughTool(
  description: string,
  tools: string[],
  invocation: (prefix: string) => { args: string[]; env?: Record<string, string> },
): Source {
  return {
    description,
    lacks: async (context) => ((await onPath(tools, context)) ? undefined : tools.join(' or ')),
    async install(prefix, context) {
      const { args, env } = invocation(prefix)
      const tool = (await onPath(tools, context)) as string
      await runToEnd(tool, args, { env: { ...context.environment, ...env } })
    },
  }
}

export const goInstall = (target: string): Source =>
  throughTool('with go install', ['go'], (prefix) => ({
    args: ['install', target],
    env: { GOBIN: join(prefix, 'bin'), CGO_ENABLED: '0' },
  }))

export const condaForge = (spec: string): Source =>
  throughTool('from conda-forge', ['micromamba', 'mamba', 'conda'], (prefix) => ({
    args: ['create', '--yes', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge', spec],
  }))

/** Unpacks one wheel, for a program in it that needs no Python to run. */
export const pipInstall = (spec: string): Source =>
  throughTool('with pip', ['pip3', 'pip'], (prefix) => ({
    args: ['install', '--no-deps', '--only-binary=:all:', '--python-version=3.11', '--target', prefix, spec],
  }))

/** A tar file that holds one folder, named as `group:artifact:version:packaging`. */
export function mavenArchive(coordinates: string): Source {
  const copy = throughTool('from Maven Central', ['mvn'], (prefix) => ({
    args: [
      '--batch-mode',
      '--strict-checksums',
      'dependency:copy',
      `-Dartifact=${coordinates}`,
      `-DoutputDirectory=${prefix}`,
    ],
  }))
  return {
    ...copy,
    async install(prefix, context) {
      await copy.install(prefix, context)
      const file = join(prefix, ...(await readdir(prefix)))
      await unpack(file, prefix, 1)
    },
  }
}
