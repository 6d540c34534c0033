import { mkdir, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { type Client, createClient } from '@toolplane/client'
import type { DevEndpoints } from '@toolplane/dev-env'
import { signServiceToken } from '@toolplane/service-kit'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { parse, stringify } from 'yaml'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route, team } from '../support/manifests.ts'
import { runCommand, startCommand } from '../support/run-command.ts'
import { temporaryDirectory } from '../support/temporary-directory.ts'
import { startUpstream } from '../support/upstream.ts'

const serviceSecret = 's'.repeat(32)
const typed = { type: 'object', properties: { id: { type: 'string' }, count: { type: 'number' } } }
let HOME: string
let dev: Awaited<ReturnType<typeof startCommand>>
let endpoints: DevEndpoints
let client: Client
let cluster: Client
let upstream: Awaited<ReturnType<typeof startUpstream>>

beforeAll(async () => {
  HOME = await temporaryDirectory()
  const dir = join(
    HOME,
    process.platform === 'darwin' ? 'Library/Application Support' : '.local/share',
    'toolplane/dev',
  )
  upstream = await startUpstream({
    tools: [
      { name: 'get_doc', description: 'Reads\u001b[2J\u202e it', inputSchema: typed },
      'fail',
      'delete_doc',
    ],
    pageSize: 2,
    onCall: ({ name, arguments: given }) => ({
      content: [{ type: 'text', text: `${name} ${JSON.stringify(given)}` }],
      isError: name === 'fail',
    }),
  })
  dev = await startCommand(['dev', '--dir', dir, '--port', '0', '--no-demo', '--json'], /^\{"api"/, {
    TOOLPLANE_SERVICE_SECRET: serviceSecret,
    CAIPE_AGENT_CONTEXT_HMAC_SECRET: 'context-secret',
  })
  endpoints = JSON.parse(dev.readyLine)
  client = createClient({ url: endpoints.api, token: endpoints.token })
  cluster = createClient({
    url: endpoints.api,
    token: () => signServiceToken(serviceSecret, 'operator', 'kubernetes'),
  })
})

afterAll(async () => {
  await dev?.stop()
  await upstream?.stop()
})

const run = (line: string, options?) => runCommand(line.split(' '), { env: { HOME }, ...options })
const declare = (...manifests) => client.apply(manifests, { wait: 'enforced' })
const yaml = (...manifests) => manifests.map((one) => stringify(one)).join('---\n')

async function ok(line: string, options?) {
  const { code, stdout, stderr } = await run(line, options)
  expect(code, stderr).toBe(0)
  return stdout
}

async function filesIn(files) {
  const cwd = await temporaryDirectory()
  for (const [name, content] of Object.entries(files)) {
    await mkdir(dirname(join(cwd, name)), { recursive: true })
    await writeFile(join(cwd, name), content)
  }
  return { cwd }
}

describe('routes and calls', () => {
  beforeAll(() => declare(route('open', upstream.url), grant('open', 'open', ['user:alice', 'group:sre'])))

  test('add, grant, tools, call, revoke and delete follow one another', async () => {
    expect(await ok(`add a/docs ${upstream.url} --deny delete_*`)).toContain(
      `${endpoints.gateway}/a/docs/mcp`,
    )
    const closed = await run('call a/docs get_doc --as user:alice')
    expect(closed).toMatchObject({ code: 3, stdout: '' })
    expect(closed.stderr).toMatch(/reason: no_route_grant\ndecision: [0-9a-f-]{36}/)

    expect(await ok('grant user:alice docs -n a')).toMatch(
      /ToolGrant a\/docs-user-alice-\w+ created\nRevision \d+ is enforced/,
    )
    expect(await ok('grant user:alice a/docs')).toBe('Nothing changed.\n')
    const { items } = JSON.parse(await ok('tools a/docs --as alice -o json'))
    expect(items.map(({ name }) => name)).toEqual(['get_doc', 'fail'])
    expect(await ok('call a/docs get_doc id=007 count=2 --as user:alice')).toBe(
      'get_doc {"id":"007","count":2}\n',
    )
    expect((await run('call a/docs delete_doc --as user:alice')).stderr).toContain('Unknown tool: delete_doc')

    await ok('revoke user:alice a/docs')
    expect((await run('call a/docs get_doc --as user:alice')).code).toBe(3)
    expect(await ok('delete route a/docs')).toContain('ToolRoute a/docs deleted')
  })

  test('add leaves a route alone unless told to replace it', async () => {
    await ok(`add kept ${upstream.url} --allow get_*`)
    await ok(`add kept ${upstream.url} --allow get_*`)
    expect((await run(`add kept ${upstream.url}`)).stderr).toContain('--replace')
    expect((await client.get('ToolRoute', 'kept')).spec.toolFilter).toEqual({ allow: ['get_*'] })
    await ok(`add kept ${upstream.url} --replace`)
    expect((await client.get('ToolRoute', 'kept')).spec.toolFilter).toBeUndefined()
  })

  test('add says why a route is not served', async () => {
    const { code, stderr } = await run(`add lost ${upstream.url} --gateway nowhere`)
    expect([code, stderr]).toEqual([1, expect.stringMatching(/not served: .*nowhere/)])
  })

  test("call takes JSON, and fails on a tool's error or a value of the wrong type", async () => {
    expect(await ok('call open get_doc {"id":[1]} --as user:bob --group sre')).toBe('get_doc {"id":[1]}\n')
    expect(await run('call open fail --as user:alice')).toMatchObject({ code: 1, stdout: 'fail {}\n' })
    expect((await run('call open get_doc count=two --as user:alice')).stderr).toContain('count (number)')
  })

  test("an upstream's text cannot drive the terminal", async () => {
    expect(await ok('tools open --as user:alice')).toContain('Reads\\u001b[2J\\u202e it')
    const json = await ok('tools open --as user:alice -o json')
    expect(json).toMatch(/^[\n -~]*$/)
    expect(JSON.parse(json).items[0].description).toBe('Reads\u001b[2J\u202e it')
  })

  test('dev token warns when it signs for a dev that is not running', async () => {
    const home = await temporaryDirectory()
    const mint = (...flags) => runCommand(['dev', 'token', 'bob', ...flags], { env: { HOME: home } })
    expect((await mint()).stderr).toMatch(/^warning: .*is not running; for another, give its --dir\n$/)
    expect(await mint('--dir', home)).toMatchObject({ code: 0, stderr: '' })
  })

  test('a gateway gets the gateway token, and never that of the API', async () => {
    const token = (await ok('dev token alice')).trim()
    const remote = {
      TOOLPLANE_API: endpoints.api,
      TOOLPLANE_TOKEN: (await ok('dev token admin --api')).trim(),
    }
    const asAdmin = (await ok('dev token admin')).trim()
    await ok('grant user:admin open')
    const call = (env) => runCommand(['call', 'open', 'get_doc'], { env: { ...remote, ...env } })
    expect(await call({ TOOLPLANE_GATEWAY_TOKEN: asAdmin })).toMatchObject({
      code: 0,
      stdout: 'get_doc {}\n',
    })
    expect((await call({ TOOLPLANE_GATEWAY_TOKEN: token })).stderr).toContain('agent_context_missing')
    expect(await call({})).toMatchObject({ code: 3, stderr: expect.stringContaining('401') })
    expect((await call({ TOOLPLANE_GATEWAY_TOKEN: remote.TOOLPLANE_TOKEN })).stderr).toContain(
      "the API's token",
    )
  })

  test("dev's tokens go to no other API", async () => {
    const env = { HOME, TOOLPLANE_API: new URL(upstream.url).origin }
    expect((await run('get routes', { env })).stderr).toContain('TOOLPLANE_TOKEN must be too')
    const impostor = await startUpstream({
      intercept: (_, response) =>
        !!response.end(JSON.stringify({ status: { url: impostor.url, conditions: [] } })),
    })
    onTestFinished(() => impostor.stop())
    const elsewhere = { HOME, TOOLPLANE_API: impostor.url, TOOLPLANE_TOKEN: 'theirs' }
    expect((await run('tools open --as user:alice', { env: elsewhere })).stderr).toContain(
      '--as works only with a running dev',
    )
  })

  test('block cuts a subject off, and unblock lets it back', async () => {
    await declare(manifest('ToolGrant', 'everyone', { route: 'open', subjects: ['user:*'] }))
    expect(await run('block user:alice -m lost')).toMatchObject({
      code: 0,
      stderr: expect.not.stringContaining('note:'),
    })
    await ok('delete grant everyone')
    await declare(manifest('Block', 'by-hand', { subjects: ['user:alice', 'user:eve'] }))
    expect((await run('call open get_doc --as user:alice')).stderr).toContain('reason: blocked')
    await ok('unblock user:alice')
    await ok('call open get_doc --as user:alice')
    expect((await client.list('Block')).items.map(({ spec }) => spec.subjects)).toEqual([['user:eve']])
    expect(await run('unblock user:alice')).toMatchObject({
      code: 1,
      stderr: 'error: user:alice is not blocked\n',
    })
  })
})

describe('grants', () => {
  const subjectsIn = async (namespace) =>
    (await client.list('ToolGrant', { namespace })).items.map(({ metadata, spec }) => [
      metadata.name,
      spec.subjects,
    ])

  test('a grant has its tools, expiry and reason, and a misspelling is pointed out', async () => {
    await declare(route('b/docs', upstream.url))
    await eventually(
      async () => (await client.get('ToolRoute', 'docs', { namespace: 'b' })).status.tools?.length > 0,
    )
    const before = Date.now()
    const { stdout, stderr } = await run(
      'grant team:sre b/docs --tools get_* lsit --for 2h -m incident -o json',
    )
    expect(stderr.match(/^warning: "lsit" .*matches no/gm)).toHaveLength(1)
    expect(stderr).toMatch(/^warning: .* names team:sre, which does not exist$/m)
    const { changes, revision } = JSON.parse(stdout)
    const { spec } = await client.get('ToolGrant', changes[0].name, { namespace: 'b' })
    expect(spec).toMatchObject({ subjects: ['team:sre'], tools: ['get_*', 'lsit'], reason: 'incident' })
    expect(Date.parse(spec.expiresAt) - 7_200_000).toSatisfy((from) => from >= before && from <= Date.now())
    expect((await client.revision(revision)).reason).toBe('incident')
    expect((await run('grant team:sre b/dosc')).code).toBe(1)
  })

  test('an agent is granted and revoked', async () => {
    await ok('grant user:alice --agent bot')
    expect(await ok('get agentgrants')).toMatch(/bot +user:alice/)
    await ok('revoke user:alice --agent bot')
    expect((await client.list('AgentGrant')).items).toEqual([])
  })

  test('revoke edits every grant of the API, and names what it cannot take away', async () => {
    await declare(
      route('c/docs', upstream.url),
      team('docs', ['user:alice']),
      team('others', ['user:bob']),
      grant('c/alone', 'docs', ['user:alice']),
      grant('c/elsewhere', 'wiki', ['user:alice']),
      grant('c/shared', 'docs', ['user:alice', 'team:docs', 'team:others', 'group:ops', 'user:*']),
    )
    await cluster.apply(grant('c/theirs', 'docs', ['user:alice']))
    const { code, stderr } = await run('revoke user:alice c/docs')
    expect(code).toBe(0)
    expect(stderr.match(/.* still has access .*/g)).toEqual(
      ['team:docs', 'group:ops', 'user:*', 'kubernetes manages'].map((way) => expect.stringContaining(way)),
    )
    expect(await subjectsIn('c')).toEqual([
      ['elsewhere', ['user:alice']],
      ['shared', ['team:docs', 'team:others', 'group:ops', 'user:*']],
      ['theirs', ['user:alice']],
    ])
    expect(await run('revoke user:alice c/docs')).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/nothing to revoke.*team:docs/s),
    })
  })

  test('revocations at the same time lose none of each other', async () => {
    const leaving = ['a', 'b', 'c', 'd', 'e'].map((name) => `user:${name}`)
    await declare(grant('d/shared', 'docs', [...leaving, 'user:stays']))
    await Promise.all(leaving.map((subject) => ok(`revoke ${subject} d/docs`)))
    expect(await subjectsIn('d')).toEqual([['shared', ['user:stays']]])
  })
})

describe('manifests', () => {
  const unplaced = (name) => ({ ...route(name, upstream.url), metadata: { name } })

  test('a directory and standard input are one revision, and delete -f undoes it', async () => {
    const files = await filesIn({
      'in/windows.YML': Buffer.from(`\uFEFF${yaml(unplaced('one')).replaceAll('\n', '\r\n')}`, 'utf16le'),
      'in/deeper/grant.json': JSON.stringify(grant('e/one', 'one', ['user:josé'])),
      'in/other.yaml': yaml({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'theirs' } }),
      'in/.hidden/broken.yaml': '[',
      'in/README.md': '[',
    })
    const options = { ...files, input: yaml(unplaced('two')) }
    const { stdout, stderr } = await run('apply -f in -f - -n e', options)
    expect(stderr).toContain('skipped ConfigMap theirs')
    expect(stdout.match(/e\/\w+ created/g)).toHaveLength(3)
    expect(await ok('get routes -n e')).toMatch(/^NAME +READY +REASON.*\none +True .*\ntwo +True /)
    expect(await ok('get ToolRoutes -A')).toMatch(/^e +two /m)
    expect((await ok('delete -f in - -n e', options)).match(/e\/\w+ deleted/g)).toHaveLength(3)
    expect(await ok('delete -f in - -n e', options)).toBe('Nothing changed.\n')
  })

  test("the API's refusals have their file and line, and nothing is stored", async () => {
    const good = route('f/good', upstream.url)
    const files = await filesIn({
      'a.yaml': yaml(good),
      'b.yaml': yaml(route('f/bad', upstream.url, { filter: {} }), good),
    })
    expect(await run('apply -f a.yaml b.yaml', files)).toMatchObject({
      code: 1,
      stderr: `error: nothing was changed
b.yaml:10: ToolRoute f/bad: spec.filter: unknown field
b.yaml:16: ToolRoute f/good: metadata.name: is a duplicate of a.yaml:1
`,
    })
    expect((await run('apply -f a.yaml -n g', files)).stderr).toContain(
      'a.yaml:4: metadata.namespace: differs',
    )
    expect((await client.list('ToolRoute', { namespace: 'f' })).items).toEqual([])
  })

  test('every unreadable file is named', async () => {
    const files = await filesIn({
      'a.yaml': 'a: 1\n\tb: 2',
      'b.yaml': Buffer.from('\n\nname: josé', 'latin1'),
    })
    expect((await run('apply -f .', files)).stderr).toMatch(/a\.yaml:\d: invalid YAML.*b\.yaml:3: .*UTF-8/s)
  })

  test('what get prints applies as it is, until someone else changes the object', async () => {
    const spec = { reason: 'no\n\u001b\u202e\u0085 "x"' }
    await declare(grant('h/007', 'no', ['user:alice'], spec))
    const input = await ok('get grants -n h -o yaml')
    expect(input).toMatch(/^[\n -~]*$/)
    expect(parse(input).items[0].spec).toMatchObject(spec)
    expect(await ok('apply -f -', { input })).toBe('Nothing changed.\n')
    await declare(grant('h/007', 'no', ['user:bob']))
    expect(await run('apply -f -', { input })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('<stdin>:2'),
    })
  })
})
