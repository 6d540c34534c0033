import { createClient } from '@toolplane/client'
import { mintDevToken } from '@toolplane/dev-env/dev-directory'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { spawnDev } from '../support/command.ts'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { connectMcp, toolNames } from '../support/mcp-client.ts'
import { runCommand } from '../support/run-command.ts'
import { temporaryDirectory } from '../support/temporary-directory.ts'
import { startUpstream } from '../support/upstream.ts'

let dir
let dev
let api
let upstream
beforeAll(async () => {
  dir = await temporaryDirectory()
  ;[dev, upstream] = await Promise.all([spawnDev(dir, ['--port', '0', '--no-demo']), startUpstream()])
  api = createClient({ url: dev.ready.api, token: dev.ready.token })
  const manifests = [
    ...['a/docs', 'toolset/wiki'].map((key) => route(key, upstream.url)),
    grant('a/docs', 'docs', ['user:alice'], { tools: ['get_doc'] }),
    grant('toolset/wiki', 'wiki', ['user:alice'], { tools: ['list_docs'] }),
    manifest('Toolset', 'a/support', { routes: ['docs'] }),
    manifest('Toolset', 'a/mistyped', { routes: ['dcos'] }),
    manifest('RoleGrant', 'a/editors', { role: 'editor', subjects: ['user:editor'] }),
    manifest('Block', 'lost', { subjects: ['user:blocked'] }),
  ]
  await api.apply(manifests, { wait: 'enforced' })
  await api.refreshTools('docs', { namespace: 'a', wait: 'enforced' })
  await api.refreshTools('wiki', { namespace: 'toolset', wait: 'enforced' })
})
afterAll(() => Promise.all([dev?.stop(), upstream?.stop()]))

const run = (command, ...rest) => runCommand([command, '--dir', dir, ...rest])
const asAlice = (...words) => run(...words, '--as', 'alice')

/** With an API token of its own, and no sight of the dev. */
const runAs = async (subject, ...words) =>
  runCommand(words, {
    env: { TOOLPLANE_API: dev.ready.api, TOOLPLANE_TOKEN: await mintDevToken(dir, subject, { api: true }) },
  })

async function toolsBy(text) {
  const [[name, { url, headers }]] = Object.entries(JSON.parse(/\{.*\}/s.exec(text)[0]).mcpServers)
  const client = await connectMcp(url, { headers })
  onTestFinished(() => client.close())
  return [name, ...(await toolNames(client)).sort()]
}

test('connect prints the one entry, or that of a named Toolset', async () => {
  const both = ['a_docs__get_doc', 'toolset_wiki__list_docs']
  expect(await toolsBy((await run('connect')).stdout)).toEqual(['toolplane', ...both])
  expect(await toolsBy((await run('connect', 'toolset:a/support')).stdout)).toEqual(['a-support', both[0]])
  expect(await toolsBy((await run('connect', 'toolset/wiki')).stdout)).toEqual(['toolset-wiki', 'list_docs'])
})

test('someone with no role gets the one entry, and learns of no route', async () => {
  const { stdout } = await runAs('stranger', 'connect', '-o', 'json')
  expect(JSON.parse(stdout)).toEqual({ name: 'toolplane', url: `${dev.ready.gateway}/mcp` })
  const routesFor = async (subject) => {
    const token = await mintDevToken(dir, subject, { api: true })
    return (await createClient({ url: dev.ready.api, token }).defaultToolset()).routes
  }
  expect([await routesFor('stranger'), await routesFor('editor')]).toEqual([[], ['a/docs']])
  expect((await runAs('stranger', 'connect', 'toolset:a/support')).code).toBe(3)
})

test('tools and call go through a Toolset, and the log says which', async () => {
  expect((await asAlice('tools')).stdout).toMatch(/a_docs__get_doc.*toolset_wiki__list_docs/s)
  expect((await asAlice('tools', 'toolset:support', '-n', 'a')).stdout).not.toContain('wiki')
  expect((await run('tools', 'toolset:a/support', '--catalog')).stderr).toContain('take a route')
  const direct = await asAlice('call', 'a/docs', 'get_doc', 'name=one')
  expect(direct).toMatchObject({ code: 0, stdout: 'called get_doc\n' })
  expect(await asAlice('call', 'a_docs__get_doc', 'name=one')).toEqual(direct)
  expect(await asAlice('call', 'toolset:a/support', 'a_docs__get_doc', 'name=one')).toEqual(direct)
  const sent = upstream.received('tools/call').map(({ message }) => message.params.arguments)
  expect(sent).toEqual(Array(3).fill({ name: 'one' }))
  expect((await asAlice('call', 'a/docs')).stderr).toContain('give a tool')

  await eventually(async () => {
    const { stdout } = await run('decisions', '--toolset', 'a/support', '--tool', 'get_doc')
    expect(stdout).toMatch(/^TIME .* ID +TOOLSET\n.* a\/docs +get_doc .* a\/support\n$/)
  })
})

test('a call that is refused through a Toolset exits as one on its route does', async () => {
  const { code, stdout, stderr } = await asAlice('call', 'a_docs__list_docs')
  expect([code, stdout]).toEqual([3, ''])
  const [, id] = /reason: no_tool_grant\ndecision: (\S+)/.exec(stderr)
  await eventually(async () => expect((await run('explain', id)).stdout).toContain('Refused (no_tool_grant)'))
})

test('get shows the URL and readiness of each', async () => {
  expect((await run('get', 'toolsets', '-A')).stdout).toMatch(
    /a +support +True +Serving +1 +http\S+\/_toolsets\/a\/support\/mcp\ntool-gateway +default +True +Serving +2 +http\S+\d\/mcp/,
  )
})

test.each([
  ['toolset:a/support --as alice', undefined],
  ['toolset:a/support', 'token'],
  ['toolset:a/support --as blocked', 'access'],
  ['toolset:a/mistyped --as alice', 'routes'],
  ['toolset:a/absent --as alice', 'Toolset'],
])('doctor %s finds broken: %s', async (words, broken) => {
  const { firstBroken } = JSON.parse((await run('doctor', ...words.split(' '), '-o', 'json')).stdout)
  expect(firstBroken?.name).toBe(broken)
})

test("doctor names a Toolset's routes whose tools are not known", async () => {
  const gone = await startUpstream()
  await gone.stop()
  const manifests = [route('b/down', gone.url), manifest('Toolset', 'b/both', { routes: ['down', 'a/docs'] })]
  await api.apply(manifests, { wait: 'enforced' })
  const catalogs = async (name) =>
    JSON.parse((await asAlice('doctor', name, '-o', 'json')).stdout).dependencies.find(
      ({ name }) => name === 'catalogs',
    )
  expect(await catalogs('toolset:b/both')).toMatchObject({
    state: 'unknown',
    detail: expect.stringMatching(/the tools of b\/down \(\w+\);/),
  })
  expect(await catalogs('toolset:a/support')).toBeUndefined()
})

test('add points to the one entry only if that holds the new route, and prints no token', async () => {
  const { stdout } = await run('add', 'notes', upstream.url)
  expect(stdout).toMatch(/ connect( --dir .*)?$/m)
  expect(stdout).not.toContain('Bearer')

  await api.apply([manifest('Toolset', 'tool-gateway/default', { routes: ['a/*'] })], { wait: 'enforced' })
  const outside = await run('add', 'outside', upstream.url)
  expect(outside.stdout).toContain('connect default/outside')
})
