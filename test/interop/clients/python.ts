import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { text } from 'node:stream/consumers'
import { installed, type PackageSet } from '../install.ts'
import { type Client, configFor } from './client.ts'

const driver = join(import.meta.dirname, 'driver.py')

const driven =
  (set: PackageSet, client: string): Client['start'] =>
  async (entries, sandbox) => {
    const config = JSON.stringify(configFor('claude-code', entries))
    const place = await sandbox.place({ FASTMCP_CHECK_FOR_UPDATES: 'off' })
    const child = spawn(await installed(set, 'bin/python'), [driver, client, config], place)
    const [closed, errors] = [once(child, 'close'), text(child.stderr)]
    const answers = createInterface({ input: child.stdout })[Symbol.asyncIterator]()
    child.stdin.on('error', () => {})
    async function ask(entry: string, tool?: string, args?: object) {
      child.stdin.write(`${JSON.stringify([entry, tool, args])}\n`)
      const { done, value } = await answers.next()
      if (done) throw new Error(`the client ended:\n${await errors}`)
      return JSON.parse(value)
    }
    return {
      list: ask,
      call: ask,
      stop() {
        child.stdin.end()
        return closed
      },
    }
  }

export const pythonClients: Client[] = [
  {
    name: 'Python SDK 1',
    packages: [['python-1', 'mcp']],
    needsRefusalStatus: true,
    start: driven('python-1', 'sdk1'),
  },
  { name: 'Python SDK 2', packages: [['python-2', 'mcp']], start: driven('python-2', 'sdk2') },
  { name: 'FastMCP', packages: [['python-2', 'fastmcp']], start: driven('python-2', 'fastmcp') },
  {
    name: 'LangChain',
    packages: [
      ['python-1', 'langchain-mcp-adapters'],
      ['python-1', 'mcp'],
    ],
    needsRefusalStatus: true,
    start: driven('python-1', 'langchain'),
  },
]
