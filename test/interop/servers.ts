import { once } from 'node:events'
import { writeFile } from 'node:fs/promises'
import { connect } from 'node:net'
import { join } from 'node:path'
import { runToEnd, startChild, untilAnswering } from '@toolplane/dev-env/child'
import { freePort, loopback, loopbackUrl } from '@toolplane/dev-env/ports'
import { browserArguments, executablePath } from '../support/browser.ts'
import { builtCommand } from '../support/command.ts'
import { allowUpstream } from '../support/resolver.ts'
import { repositoryRoot } from '../support/run-command.ts'
import { startServerEverything } from '../support/server-everything.ts'
import { installed } from './install.ts'
import type { Pinned } from './pins.ts'
import type { Sandbox } from './sandbox.ts'

export interface Server {
  route: string
  packages: Pinned[]
  transport: 'stdio' | 'SSE' | 'streamable HTTP'
  /** The one tool that the caller has, and what its result holds. */
  tool: string
  args: object
  answer: string
  /** What the caller has instead while `tool` is refused. */
  otherTool: string
  /** It says that its tools have changed, so some clients list again, at a time of their own. */
  announcesAtFirstCall?: true
  start(sandbox: Sandbox): Promise<{ url: string; stop(): Promise<void> }>
}

async function listens(port: number) {
  const socket = connect(port, loopback)
  await once(socket, 'connect')
  return Boolean(socket.destroy())
}

/** Starts the command that `prepare` gives, which may first put files in the server's folder. */
const serving =
  (path: string, prepare: (listen: string[], dir: string) => Promise<string[]>) =>
  async (sandbox: Sandbox) => {
    const [port, place] = [await freePort(), await sandbox.place()]
    const [command, ...args] = await prepare(['--host', loopback, '--port', `${port}`], place.cwd)
    const child = startChild(command, args, place)
    await untilAnswering(command, child, () => listens(port), 150_000)
    allowUpstream(port)
    return { url: loopbackUrl(port) + path, stop: child.stop }
  }

export const wrapped = (prepare: (dir: string) => Promise<string[]>) =>
  serving('/mcp', async (listen, dir) => [builtCommand, 'wrap', ...listen, '--', ...(await prepare(dir))])

const behindMcpProxy = (path: string, flags: string[], command: string, args: string[]) =>
  serving(path, async (listen) => [
    await installed('python-old', 'bin/mcp-proxy'),
    ...listen,
    ...flags,
    '--',
    await installed('python-old', `bin/${command}`),
    ...args,
  ])

const playwright = (route: string, transport: Server['transport'], path: string): Server => ({
  route,
  packages: [['root', '@playwright/mcp']],
  transport,
  tool: 'browser_evaluate',
  args: { function: '() => 1234 * 5678' },
  answer: '7006652',
  otherTool: 'browser_snapshot',
  announcesAtFirstCall: true,
  start: serving(path, async (listen, dir) => {
    const launchOptions = { executablePath, args: browserArguments, chromiumSandbox: false }
    const browser = { browserName: 'chromium', launchOptions }
    await writeFile(join(dir, 'config.json'), JSON.stringify({ browser, timeouts: { settle: 0 } }))
    return [
      join(repositoryRoot, 'node_modules/@playwright/mcp/cli.js'),
      ...listen,
      ...['--config=config.json', '--headless', '--isolated'],
      `--allowed-hosts=${loopback}:${listen.at(-1)}`,
    ]
  }),
})

export const servers: Server[] = [
  playwright('playwright', 'streamable HTTP', '/mcp'),
  playwright('playwright-sse', 'SSE', '/sse'),
  {
    route: 'everything',
    packages: [['root', '@modelcontextprotocol/server-everything']],
    transport: 'streamable HTTP',
    tool: 'get-sum',
    args: { a: 1200, b: 34 },
    answer: '1234',
    otherTool: 'echo',
    start: startServerEverything,
  },
  {
    route: 'files',
    packages: [['npm', '@modelcontextprotocol/server-filesystem']],
    transport: 'stdio',
    tool: 'read_text_file',
    args: { path: 'note.txt' },
    answer: 'Grüße',
    otherTool: 'list_directory',
    start: wrapped(async (dir) => {
      await writeFile(join(dir, 'note.txt'), 'Grüße')
      return [await installed('npm', 'node_modules/.bin/mcp-server-filesystem'), dir]
    }),
  },
  {
    route: 'git',
    packages: [
      ['python-2', 'mcp-server-git'],
      ['python-2', 'mcp'],
    ],
    transport: 'stdio',
    tool: 'git_status',
    args: { repo_path: '.' },
    answer: 'On branch trunk',
    otherTool: 'git_log',
    start: wrapped(async (cwd) => {
      await runToEnd('git', ['init', '--initial-branch=trunk'], { cwd, env: { PATH: process.env.PATH } })
      return [await installed('python-2', 'bin/mcp-server-git')]
    }),
  },
  {
    route: 'excel',
    packages: [
      ['python-2', 'excel-mcp-server'],
      ['python-2', 'mcp'],
    ],
    transport: 'streamable HTTP',
    tool: 'describe_workbook',
    args: { path: 'book.xlsx' },
    answer: 'Budget',
    otherTool: 'read_range',
    start: serving('/mcp', async (listen, cwd) => {
      const write = 'import openpyxl; b = openpyxl.Workbook(); b.active.title = "Budget"; b.save("book.xlsx")'
      await runToEnd(await installed('python-2', 'bin/python'), ['-c', write], { cwd })
      const command = await installed('python-2', 'bin/excel-mcp-server')
      return [command, 'streamable-http', '--allow-dir', cwd, ...listen]
    }),
  },
  {
    route: 'time',
    packages: [
      ['python-old', 'mcp-server-time'],
      ['python-old', 'mcp-proxy'],
      ['python-old', 'mcp'],
    ],
    transport: 'streamable HTTP',
    tool: 'convert_time',
    args: { source_timezone: 'UTC', time: '12:00', target_timezone: 'Asia/Tokyo' },
    answer: '21:00:00',
    otherTool: 'get_current_time',
    // Without sessions, one request that this SDK does not know ends it for everyone.
    start: behindMcpProxy('/mcp/', ['--stateless'], 'mcp-server-time', ['--local-timezone=UTC']),
  },
  {
    route: 'sqlite',
    packages: [
      ['python-old', 'mcp-server-sqlite'],
      ['python-old', 'mcp-proxy'],
      ['python-old', 'mcp'],
    ],
    transport: 'SSE',
    tool: 'read_query',
    args: { query: 'SELECT 1234 * 5678' },
    answer: '7006652',
    otherTool: 'list_tables',
    start: behindMcpProxy('/sse', [], 'mcp-server-sqlite', ['--db-path=data.db']),
  },
]
