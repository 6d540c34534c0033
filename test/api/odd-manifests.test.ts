import { afterAll, beforeAll, expect, test } from 'vitest'
import { stringify } from 'yaml'
import { grant, manifest, route } from '../support/manifests.ts'
import { toolCall, toolNames } from '../support/mcp-client.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

let stack
let upstream
let bystander

beforeAll(async () => {
  stack = await startStack()
  upstream = stack.keep(await startUpstream({ tools: ['plain', 'a\nb', 'q"\\', '$X'] }))
  await stack.apply(route('bystander', upstream.url), grant('bystander', 'bystander', ['user:alice']))
  bystander = await stack.session('bystander', 'alice')
})
afterAll(() => stack?.stop())

const withSpec = (spec) => manifest('ToolRoute', 'odd', spec)
const withUrl = (url) => route('odd', url)
const external = { upstream: { external: { url: 'http://a.example/mcp' } } }
const url = 'spec.upstream.external.url'
const readyOf = async (key) =>
  (await stack.get('ToolRoute', key)).status.conditions.find(({ type }) => type === 'Ready')

async function expectRefusal(text, problem) {
  const error = await stack
    .apply(`${stringify(route('innocent', upstream.url))}---\n${text}`)
    .catch((cause) => cause)
  expect(error.problem).toMatchObject({ status: 422 })
  expect(error.problem.errors).toContainEqual(
    expect.objectContaining({ document: 2, line: expect.any(Number), ...problem }),
  )
  await expect(stack.get('ToolRoute', 'innocent')).rejects.toMatchObject({ problem: { status: 404 } })
  expect((await bystander.post(toolCall('plain'))).status).toBe(200)
  return error.problem
}

test.each([
  ['no spec', { ...withSpec(), spec: undefined }, 'spec', /required/],
  ['an empty spec', withSpec({}), 'spec.upstream', /required/],
  ['a ToolServer with no spec', { ...manifest('ToolServer', 'odd'), spec: undefined }, 'spec', /required/],
  [
    'an empty toolGatewayRef',
    withSpec({ ...external, toolGatewayRef: {} }),
    'spec.toolGatewayRef.name',
    /required/,
  ],
  [
    'an empty toolServerRef',
    withSpec({ upstream: { toolServerRef: {} } }),
    'spec.upstream.toolServerRef.name',
    /required/,
  ],
  [
    'a reference that is no name',
    withSpec({ upstream: { toolServerRef: { kind: 'Secret', name: 'A B/../c' } } }),
    'spec.upstream.toolServerRef.name',
    /lower-case/,
  ],
  [
    'two upstreams',
    withSpec({ upstream: { ...external.upstream, toolServerRef: { name: 's' } } }),
    'spec.upstream',
    /exactly one of toolServerRef or external must be set/,
  ],
  [
    'a 20,000-character entry',
    withSpec({ ...external, toolFilter: { deny: ['x'.repeat(20_000)] } }),
    'spec.toolFilter.deny[0]',
    /at most 1,024 characters/,
  ],
  ['a NUL', withSpec({ ...external, toolFilter: { deny: ['a\0'] } }), 'spec.toolFilter.deny[0]', /NUL/],
  [
    'a misspelt field',
    withSpec({ ...external, toolFilter: { denny: ['*'] } }),
    'spec.toolFilter.denny',
    /unknown field/,
  ],
  ['a misspelt kind', { ...grant('odd', 'r', ['user:a']), kind: 'ToolGrnt' }, 'kind', /unknown kind/],
  ['a wrong apiVersion', { ...withSpec(external), apiVersion: 'v1' }, 'apiVersion', /agentic-layer/],
  ['an empty tools list', grant('odd', 'r', ['user:a'], { tools: [] }), 'spec.tools', /whole route/],
  ['tools with no value', grant('odd', 'r', ['user:a'], { tools: null }), 'spec.tools', /no value/],
  ['a subject with no type', grant('odd', 'r', ['alice']), 'spec.subjects[0]', /user:ID/],
  [
    'a time with no zone',
    grant('odd', 'r', ['user:a'], { expiresAt: '2030-01-01T00:00:00' }),
    'spec.expiresAt',
    /zone/,
  ],
  ['a duplicate', route('innocent', 'http://a.example/'), 'metadata.name', /duplicate of document 1/],
  ['http:///mcp', withUrl('http:///mcp'), url, /no host/],
  ['http://:80/x', withUrl('http://:80/x'), url, /no host/],
  ['port 0', withUrl('http://a:0/'), url, /port/],
  ['port 99999', withUrl('http://a:99999/'), url, /port/],
  ['ftp', withUrl('ftp://a/b'), url, /http/],
  ['an upper-case scheme', withUrl('HTTP://a/b'), url, /http/],
  ['a space in the host', withUrl('http://a b/'), url, /host/],
  ['a bad escape', withUrl('http://a/%zz'), url, /hex/],
  ['a newline', withUrl('http://a/b\n'), url, /control/],
])('%s is refused by document, field and cause, and nothing is stored', async (_, document, field, cause) => {
  await expectRefusal(stringify(document), { field, message: expect.stringMatching(cause) })
})

test('broken YAML and a repeated key are refused by document and line', async () => {
  await expectRefusal('kind: [unclosed\n', { message: expect.stringMatching(/YAML/) })
  await expectRefusal('kind: Team\nkind: Block\n', { message: expect.stringMatching(/given twice/) })
})

test('a password in a URL is refused without being repeated', async () => {
  const problem = await expectRefusal(stringify(withUrl('http://u:hunter2@a/m')), { field: url })
  expect(JSON.stringify(problem)).not.toContain('hunter2')
})

test('odd URLs are served, and the gateway takes their config', async () => {
  const urls = [
    'http://a/m?k=v#f',
    'http://[::1]:80/m',
    'http://a/a%2Fb',
    'http://a/a b',
    'http://a/$HOME',
    'http://bücher.example/m',
  ]
  await stack.apply(urls.map((odd, index) => route(`url-${index}`, odd)))
  for (const index of urls.keys()) expect(await readyOf(`url-${index}`)).toMatchObject({ status: 'True' })
})

test.each(['with.dots', `${'n'.repeat(63)}/${'a'.repeat(253)}`])('a route named %s serves', async (key) => {
  await stack.apply(
    route(key, upstream.url),
    grant(key, key.split('/').at(-1), ['user:alice'], { tools: ['pl*'] }),
  )
  expect(await toolNames(await stack.mcp(key, 'alice'))).toEqual(['plain'])
})

test('filter entries that are empty, repeated, or hold a newline, a quote or a $ mean just their text', async () => {
  await stack.apply(
    route('entries', upstream.url, {
      toolFilter: { allow: ['', 'a\nb', 'a\nb', 'q"\\', '$X'], deny: ['$?'] },
    }),
    grant('entries', 'entries', ['user:alice']),
  )
  expect(await toolNames(await stack.mcp('entries', 'alice'))).toEqual(['a\nb', 'q"\\'])
})

test('a ToolGateway with no spec works', async () => {
  await stack.apply({ ...manifest('ToolGateway', 'edge/bare'), spec: undefined })
  expect((await stack.get('ToolGateway', 'edge/bare')).status.url).toBe(stack.gateways.get('edge/bare').url)
})
