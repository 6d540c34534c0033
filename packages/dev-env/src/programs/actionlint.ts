import { printedBy } from '../install/describe.ts'
import { condaForge } from '../install/package-managers.ts'
import type { Program } from '../install/program.ts'

/** Only to check the example workflow. */
export const actionlintProgram: Program = {
  command: 'actionlint',
  version: '1.7.12',
  oldestVersion: '1.7.8',
  describe: printedBy(['-version']),
  sources: [condaForge('actionlint=1.7.12')],
}
