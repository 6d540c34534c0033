import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { findProgram } from '@toolplane/dev-env/install/find-program'
import { newerNodeProgram } from '@toolplane/dev-env/programs/node'
import { repositoryRoot } from './run-command.ts'
import { temporaryDirectory } from './temporary-directory.ts'

const suite = join(repositoryRoot, 'node_modules/@modelcontextprotocol/conformance/dist/index.js')

export async function scenariosPassedAt(url: string): Promise<string[]> {
  const [node, cwd] = [await findProgram(newerNodeProgram), await temporaryDirectory()]
  // It exits with 1 when any scenario fails, as those do whose tools the server lacks.
  const summary = await new Promise<string>((resolve) =>
    execFile(node, [suite, 'server', '--suite', 'all', '--url', url], { cwd }, (_, stdout) =>
      resolve(stdout),
    ),
  )
  return [...summary.matchAll(/^✓ ([\w-]+): [1-9]\d* passed/gm)].map(([, name]) => name)
}
