import { mkdir, symlink } from 'node:fs/promises'
import { join } from 'node:path'
import { printedBy } from '../install/describe.ts'
import { pipInstall } from '../install/package-managers.ts'
import type { Program } from '../install/program.ts'

const version = '0.0.1a15'
const wheel = pipInstall(`rotel==${version}`)

/** An OpenTelemetry collector, only to test webhooks. Its makers publish it on PyPI, in a wheel of 10 MB. */
export const rotelProgram: Program = {
  command: 'rotel-agent',
  version,
  oldestVersion: '0.0.1',
  describe: printedBy(['--version']),
  sources: [
    {
      ...wheel,
      async install(prefix, context) {
        await wheel.install(prefix, context)
        await mkdir(join(prefix, 'bin'), { recursive: true })
        await symlink('../rotel/rotel-agent', join(prefix, 'bin/rotel-agent'))
      },
    },
  ],
}
