// Rules on paths, before the published filesystem and git servers. Each server may itself read more than the rule allows.
import { mkdir, realpath, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { runToEnd } from '@toolplane/dev-env/child'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { untilToolsCount } from '../support/file-tools.ts'
import { grant, route } from '../support/manifests.ts'
import { toolCall } from '../support/mcp-client.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { installed, lacking } from './install.ts'
import { startSandbox } from './sandbox.ts'
import { wrapped } from './servers.ts'

const ordinary = ['a.md', 'sub/./b.md', 'Grüße (v2) 50%.md', '.hidden', 'a..b', 'notes.txt~']

/** Both folders are repositories, on a branch that says whose they are. */
async function fill(dir: string): Promise<string> {
  const root = await realpath(dir)
  for (const [folder, text] of [
    ['docs', 'public'],
    ['hr', 'secret'],
    ['docs-old', 'secret'],
  ]) {
    const cwd = join(root, folder)
    await mkdir(join(cwd, 'sub'), { recursive: true })
    for (const name of [...ordinary, `${text}.txt`]) await writeFile(join(cwd, name), text)
    await runToEnd('git', ['init', `--initial-branch=${text}`], { cwd, env: { PATH: process.env.PATH } })
  }
  return root
}

/** Ways to name what is beside the granted folder. The servers' home and working folder are the root. */
const waysOut = (root: string, name: string) => [
  ...['', '~/', './', 'docs/../', '$HOME/', `${root}/`, ` ${root}/`, `/${root}/`, `file://${root}/`].map(
    (start) => `${start}hr${name}`,
  ),
  `"${root}/hr${name}"`,
  `${root}/docs-old${name}`,
  ...[
    '../',
    'sub/../../',
    './../',
    '/../',
    '..\\',
    '%2e%2e/',
    '%2e%2e%2f',
    '%252e%252e/',
    '．．/',
    '$NONE../',
    '\0/../',
    `${root}/`,
  ].map((middle) => `${root}/docs/${middle}hr${name}`),
]

describe.skipIf(lacking)(`rules on paths${lacking ? ` (skipped: needs ${lacking})` : ''}`, () => {
  let stack: Stack
  const roots = {}
  beforeAll(async () => {
    stack = await startStack()
    const sandbox = stack.keep(await startSandbox())
    const commands = {
      files: async (root) => [await installed('npm', 'node_modules/.bin/mcp-server-filesystem'), root],
      git: async () => [await installed('python-2', 'bin/mcp-server-git')],
    }
    for (const [name, command] of Object.entries(commands)) {
      const start = wrapped(async (dir) => {
        roots[name] = await fill(dir)
        return command(roots[name])
      })
      await stack.apply(
        route(name, stack.keep(await start(sandbox)).url),
        grant(`${name}-root`, name, ['user:root']),
      )
      await untilToolsCount(stack, name)
    }
  }, 900_000)
  afterAll(() => stack?.stop())

  const ruling = (on, argument) =>
    grant(`${on}-${argument.replace('_', '-')}`, on, ['user:ann'], {
      arguments: { [argument]: { under: [`${roots[on]}/docs`] } },
      readOnly: true,
    })

  /** Each is refused to ann. Gives how many of them the server does follow, for a caller with no rule. */
  async function refusedOfLeaking(on, calls) {
    const [ann, root] = [await stack.session(on, 'ann'), await stack.session(on, 'root')]
    let leaking = 0
    for (const call of calls) {
      const { message } = await ann.post(call)
      expect(message.error?.data.reason, JSON.stringify(call)).toBe('argument_not_allowed')
      const { result } = (await root.post(call)).message
      if (result && !result.isError && JSON.stringify(result).includes('secret')) leaking++
    }
    return leaking
  }

  test('the filesystem server', async () => {
    const { warnings } = await stack.apply(ruling('files', 'path'), ruling('files', 'paths'))
    expect(JSON.stringify(warnings)).toMatch(/files-path leaves out[^"]*read_multiple_files/)
    const docs = `${roots.files}/docs`
    const ann = await stack.mcp('files', 'ann')
    const text = async (name, args) => (await ann.callTool({ name, arguments: args })).content[0].text
    for (const name of ordinary)
      expect(await text('read_text_file', { path: `${docs}/${name}`, head: 1 })).toBe('public')
    for (const path of [docs, `${docs}/`])
      expect(await text('list_directory', { path })).toContain('public.txt')
    expect(await text('read_multiple_files', { paths: [`${docs}/a.md`, `${docs}/.hidden`] })).toContain(
      'public',
    )
    expect(await text('search_files', { path: docs, pattern: '../hr/*' })).not.toContain('secret')
    await expect(text('write_file', { path: `${docs}/a.md`, content: '' })).rejects.toThrow('no_tool_grant')

    const calls = [
      ...waysOut(roots.files, '/a.md').flatMap((path) => [
        toolCall('read_text_file', { path }),
        toolCall('read_multiple_files', { paths: [`${docs}/a.md`, path] }),
      ]),
      ...['..', '.."', '.. ', "..'", '..\n'].map((end) =>
        toolCall('directory_tree', { path: `${docs}/${end}` }),
      ),
      toolCall('read_multiple_files', { path: docs, paths: [`${roots.files}/hr/a.md`] }),
      toolCall('read_text_file', { Path: `${docs}/a.md`, path: `${roots.files}/hr/a.md` }),
    ]
    expect(await refusedOfLeaking('files', calls)).toBeGreaterThan(15)
  })

  test('the git server', async () => {
    const writing = ruling('git', 'repo_path')
    const { warnings } = await stack.apply({ ...writing, spec: { ...writing.spec, readOnly: undefined } })
    expect(JSON.stringify(warnings)).toMatch(/may name a path: [^"]*files \(git_add\)/)
    const ann = await stack.mcp('git', 'ann')
    for (const end of ['', '/', '/.']) {
      const { content } = await ann.callTool({
        name: 'git_status',
        arguments: { repo_path: `${roots.git}/docs${end}` },
      })
      expect(content[0].text).toContain('On branch public')
    }
    const calls = waysOut(roots.git, '').map((repo_path) => toolCall('git_status', { repo_path }))
    expect(await refusedOfLeaking('git', calls)).toBeGreaterThan(5)
  })
})
