import { printedBy } from '../install/describe.ts'
import { condaForge } from '../install/package-managers.ts'
import type { Program } from '../install/program.ts'

export const helmProgram: Program = {
  command: 'helm',
  version: '4.2.0',
  oldestVersion: '3.14.0',
  describe: printedBy(['version', '--short']),
  sources: [condaForge('kubernetes-helm=4.2.0')],
}

/** Only to read a Compose file, which takes no Docker daemon. */
export const composeProgram: Program = {
  command: 'docker-compose',
  version: '5.5.1',
  oldestVersion: '2.24.0',
  describe: printedBy(['version', '--short']),
  sources: [condaForge('docker-compose=5.5.1')],
}
