import { printedBy } from '../install/describe.ts'
import { condaForge } from '../install/package-managers.ts'
import type { Program } from '../install/program.ts'

/** For the MCP conformance suite, which needs a later Node than Toolplane does. */
export const newerNodeProgram: Program = {
  command: 'node',
  version: '24',
  oldestVersion: '22.0.0',
  describe: printedBy(['--version']),
  sources: [condaForge('nodejs=24')],
}
