import { readdir, readFile, rm, stat, symlink, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { defaultGatewayKey } from '@toolplane/dev-env/boot/boot'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { putCredential, readiness, untilReadiness } from '../support/credentials.ts'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { initialize, toolCall } from '../support/mcp-client.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

const callersHeaders = {
  cookie: 'session=1',
  'proxy-authorization': 'Basic cHJveHk=',
  'x-caipe-provider-token': 'provider-token',
  'x-caipe-agent-context': 'context',
  'x-caipe-agent-context-signature': 'signature',
}
const watched = ['authorization', 'x-api-key', 'x-own-token', ...Object.keys(callersHeaders)]
const credential = (name, more = {}) => ({
  name,
  file: name,
  namespaces: ['default'],
  hosts: ['127.0.0.1'],
  ...more,
})
const using = (name) => ({ mode: 'credential', credential: name })

let stack: Stack
beforeAll(async () => {
  stack = await startStack()
  await putCredential(stack, 'bearer', 'value-of-bearer\n')
  await putCredential(stack, 'mounted/token', 'value-of-$HOME')
  await stack.apply(
    manifest('GatewayPolicy', defaultGatewayKey, {
      trustedUpstreams: ['127.0.0.1'],
      credentials: [
        ...['bearer', 'rotated', 'faulty'].map((name) => credential(name)),
        credential('query', { file: 'mounted/token', queryParameter: 'api_key' }),
        credential('api-key', { file: undefined, secret: { name: 'mounted' }, header: 'X-API-Key' }),
      ],
    }),
  )
})
afterAll(() => stack?.stop())

const policy = (name, upstreamAuth) => manifest('RoutePolicy', name, { upstreamAuth })

async function serve(name, upstreamAuth?, { sse = false, host = '127.0.0.1' } = {}) {
  const upstream = stack.keep(await startUpstream())
  const url = (sse ? upstream.sseUrl : upstream.url).replace('127.0.0.1', host)
  await stack.apply(route(name, url), policy(name, upstreamAuth), grant(name, name, ['user:alice']))
  /** The distinct sets of watched headers that came through the gateway since the last look. */
  const seen = () => [
    ...new Set(
      upstream.requests
        .splice(0)
        .filter(({ headers }) => headers['x-test'])
        .map(({ headers }) =>
          watched.flatMap((name) => (name in headers ? `${name}: ${headers[name]}` : [])).join(),
        ),
    ),
  ]
  return { seen }
}

const open = (name, headers = {}, token?) =>
  stack.session(name, 'alice', { token, headers: { 'x-test': '1', ...callersHeaders, ...headers } })

test.each([
  ['none', { mode: 'none' }, {}, ''],
  ['bearer', using('bearer'), {}, 'authorization: Bearer value-of-bearer'],
  ['api-key', using('api-key'), { 'x-api-key': 'mine' }, 'x-api-key: value-of-$HOME'],
  [
    'provider',
    { mode: 'header', header: 'X-CAIPE-Provider-Token' },
    {},
    'authorization: Bearer provider-token',
  ],
  ['own', { mode: 'header', header: 'x-own-token' }, { 'x-own-token': 'own' }, 'authorization: Bearer own'],
  ['absent', { mode: 'header', header: 'x-own-token' }, {}, ''],
  ['empty', { mode: 'header', header: 'x-own-token' }, { 'x-own-token': '' }, ''],
])(
  'with %s, an upstream of either transport sees only what is meant for it',
  async (name, auth, headers, expected) => {
    for (const sse of [false, true]) {
      const { seen } = await serve(`${name}-${sse}`, auth, { sse })
      const { post } = await open(`${name}-${sse}`, headers)
      expect((await post(toolCall('get_doc'))).message.result).toBeDefined()
      expect(seen()).toEqual([expected])
    }
  },
)

test.each(['url', 'sseUrl'])('a credential goes in the query of every request to the %s', async (which) => {
  const upstream = stack.keep(await startUpstream())
  const name = `query-${which.toLowerCase()}`
  await stack.apply(
    route(name, `${upstream[which]}?region=eu`),
    policy(name, using('query')),
    grant(name, name, ['user:alice']),
  )
  expect((await (await open(name)).post(toolCall('get_doc'))).message.result).toBeDefined()
  const sent = upstream.requests.filter(({ headers }) => headers['x-test'])
  const queries = sent.map(({ url }) => new URL(url, upstream.url).searchParams)
  expect(queries[0].get('region')).toBe('eu')
  expect(new Set(queries.map((query) => query.get('api_key')))).toEqual(new Set(['value-of-$HOME']))
  expect(JSON.stringify(sent.map(({ headers }) => headers))).not.toContain('value-of')
})

test.each([...[307, 401, 404, 500].map((status) => [status, 'query']), [401, 'api-key'], [429, 'bearer']])(
  "an upstream's %i that quotes the request does not show its %s credential",
  async (status, credential) => {
    const upstream = stack.keep(await startUpstream())
    const name = `echo-${status}-${credential}`
    await stack.apply(
      route(name, upstream.url),
      policy(name, using(credential)),
      grant(name, name, ['user:alice'], { tools: ['get_doc'] }),
    )
    const { id, post } = await open(name)
    upstream.intercept = ({ url, headers }, response) =>
      response
        .writeHead(status, { location: url, link: url, 'www-authenticate': url })
        .end(JSON.stringify({ url, headers }))
    const headers = {
      authorization: `Bearer ${await stack.token('alice')}`,
      'mcp-session-id': id,
      accept: 'text/event-stream',
    }
    const [posted, got] = [await post(toolCall('get_doc')), await fetch(stack.routeUrl(name), { headers })]
    expect([posted.status, got.status]).toEqual(Array(2).fill(status === 307 ? 502 : status))
    expect([posted.text, ...posted.headers, await got.text(), ...got.headers].join()).not.toContain(
      'value-of',
    )
    expect((await post(toolCall('delete_doc'))).message.error.data.reason).toBe('no_tool_grant')
  },
)

test('a moved header is taken from each request, and not from the one that opened the session', async () => {
  const { seen } = await serve('each', { mode: 'header', header: 'x-own-token' })
  const { post } = await open('each')
  seen()
  for (const headers of [{ 'x-own-token': 'one' }, {}, { 'x-own-token': 'two' }])
    await post(toolCall('get_doc'), { headers })
  expect(seen()).toEqual(['authorization: Bearer one', '', 'authorization: Bearer two'])
})

test('a bearer is not forwarded outside trustedUpstreams, by default or on request', async () => {
  const { seen } = await serve('untrusted', undefined, { host: 'localhost' })
  await open('untrusted')
  expect(seen()).toEqual([''])
  await stack.apply(policy('untrusted', { mode: 'forward' }))
  expect(await readiness(stack, 'untrusted')).toMatch(/^UpstreamNotTrusted/)
  await expect(open('untrusted')).rejects.toThrow('404')
})

test.each([
  [
    'forward',
    { mode: 'forward' },
    /^authorization: Bearer ey[^,]+,cookie: session=1(,proxy-authorization[^,]+)?$/,
  ],
  ['credential', using('bearer'), /value-of-bearer/],
  ['header', { mode: 'header', header: 'x-caipe-provider-token' }, /provider-token/],
])('a session opened under %s sends nothing once the policy is tightened', async (mode, auth, before) => {
  const name = `tightened-${mode}`
  const { seen } = await serve(name, auth)
  const { post } = await open(name)
  expect(seen()).toEqual([expect.stringMatching(before)])
  await stack.apply(policy(name, { mode: 'none' }))
  expect((await post(toolCall('get_doc'))).status).toBe(404)
  await open(name)
  expect(seen()).toEqual([''])
})

test('a rotated value replaces the old one in every session and on disk, and no other session ends', async () => {
  await putCredential(stack, 'rotated', 'value-before')
  const { seen } = await serve('rotated', using('rotated'))
  await serve('bystander', using('bearer'))
  const [old, bystander] = [await open('rotated'), await open('bystander')]
  expect(seen()).toEqual(['authorization: Bearer value-before'])

  await putCredential(stack, 'rotated', 'value-after')
  await eventually(async () => (await old.post(toolCall('get_doc'))).status === 404)
  seen()
  await open('rotated')
  expect(seen()).toEqual(['authorization: Bearer value-after'])

  const { configFile, agent } = stack.gateways.get(defaultGatewayKey)
  const holding = async (text) => {
    const entries = await readdir(dirname(configFile), { recursive: true, withFileTypes: true })
    const files = entries
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => join(parentPath, name))
    // A file that is being saved has a passing name.
    const read = (file) =>
      readFile(file, 'utf8').catch((error) => (error.code === 'ENOENT' ? '' : Promise.reject(error)))
    const texts = await Promise.all(files.map(read))
    return files.filter((_, index) => texts[index].includes(text))
  }
  await eventually(async () => (await holding('value-before')).length === 0)
  const copies = await holding('value-after')
  expect(await Promise.all(copies.map(async (file) => (await stat(file)).mode & 0o777))).toEqual([0o600])

  await agent.start()
  await serve('after-restart')
  expect((await bystander.post(toolCall('get_doc'))).status).toBe(200)
})

test('a credential that cannot be used takes down only its own routes, until it can', async () => {
  await serve('healthy', using('bearer'))
  await serve('faulty', using('faulty'))
  expect(await readiness(stack, 'faulty')).toBe('CredentialUnusable: token faulty: faulty does not exist')
  const status = async (name) => (await stack.post(name, 'alice', initialize)).status
  expect([await status('faulty'), await status('healthy')]).toEqual([404, 200])

  const path = await putCredential(stack, 'faulty', 'value-one\r\nx-other: value-two')
  await untilReadiness(stack, 'faulty', /^(?!.*value-).*one line of printable ASCII/)
  await putCredential(stack, 'faulty', 'x'.repeat(20_000))
  await untilReadiness(stack, 'faulty', /is over \d+ bytes/)
  const outside = join(stack.context.dir, 'outside')
  await Promise.all([writeFile(outside, 'value-outside'), rm(path)])
  await symlink(outside, path)
  await untilReadiness(stack, 'faulty', /leads out of the credentials directory/)

  // As the kubelet mounts a Secret.
  await rm(path)
  await symlink(await putCredential(stack, '..data/faulty', 'value-mended'), path)
  await untilReadiness(stack, 'faulty', /^Serving/)
  expect(await status('faulty')).toBe(200)
  await rm(path)
  await untilReadiness(stack, 'faulty', /does not exist/)
  expect([await status('faulty'), await status('healthy')]).toEqual([404, 200])
})

test('an SSE upstream cannot have its credential sent to another server', async () => {
  const [other, upstream] = [stack.keep(await startUpstream()), stack.keep(await startUpstream())]
  upstream.intercept = ({ method }, response) =>
    method === 'GET'
      ? response
          .writeHead(200, { 'content-type': 'text/event-stream' })
          .write(`event: endpoint\ndata: ${other.url}\n\n`) || true
      : response.writeHead(500).end()
  await stack.apply(
    route('steering', upstream.sseUrl),
    policy('steering', using('bearer')),
    grant('steering', 'steering', ['user:alice']),
  )
  await stack.post('steering', 'alice', initialize)
  expect(upstream.requests.map(({ headers }) => headers.authorization)).toContain('Bearer value-of-bearer')
  expect(other.requests).toEqual([])
})
