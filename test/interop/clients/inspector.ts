import { execFile } from 'node:child_process'
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { findProgram } from '@toolplane/dev-env/install/find-program'
import { newerNodeProgram } from '@toolplane/dev-env/programs/node'
import { installed } from '../install.ts'
import { type Client, configFor, type Outcome } from './client.ts'

/** Each run of the command is a session of its own. */
export const inspector: Client = {
  name: 'MCP Inspector CLI',
  packages: [['npm', '@modelcontextprotocol/inspector']],
  listsBeforeEachCall: true,
  async start(entries, sandbox) {
    const place = await sandbox.place({
      MCP_INSPECTOR_SECRET_STORE: 'memory',
      NODE_COMPILE_CACHE: 'compiled',
    })
    await writeFile(join(place.cwd, '.mcp.json'), JSON.stringify(configFor('claude-code', entries)))
    const node = await findProgram(newerNodeProgram)
    const command = [await installed('npm', 'node_modules/.bin/mcp-inspector'), '--cli']
    const run = (entry: string, ...args: string[]) =>
      new Promise<Outcome>((resolve) => {
        const all = [...command, '--config', '.mcp.json', '--server', entry, '--method', ...args]
        execFile(node, all, { ...place, timeout: 60_000 }, (error, stdout, stderr) =>
          resolve({ failed: Boolean(error), text: error ? stdout + stderr : stdout }),
        )
      })
    return {
      async list(entry) {
        const { failed, text } = await run(entry, 'tools/list')
        if (failed) throw new Error(text)
        return JSON.parse(text).tools.map(({ name }) => name)
      },
      call: (entry, tool, args) =>
        run(entry, 'tools/call', '--tool-name', tool, '--tool-args-json', JSON.stringify(args)),
      stop: async () => {},
    }
  },
}
