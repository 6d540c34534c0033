import { afterAll, beforeAll, expect, test } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { toolNames } from '../support/mcp-client.ts'
import { runCommand } from '../support/run-command.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

let stack
let env
beforeAll(async () => {
  stack = await startStack()
  const { api, token } = stack.endpoints
  env = { TOOLPLANE_API: api, TOOLPLANE_TOKEN: token, TOOLPLANE_GATEWAY_TOKEN: await stack.token('alice') }
})
afterAll(() => stack?.stop())

const run = (...args) => runCommand(args, { env })
const granted = (name) => grant(name, name, ['user:alice'])
const works = async (name) => expect(await toolNames(await stack.mcp(name, 'alice'))).toEqual(['a'])
const shows = (name, reason) =>
  eventually(async () => {
    const { conditions } = (await stack.get('ToolRoute', name)).status
    expect(conditions).toContainEqual(expect.objectContaining({ type: 'Catalogued', reason }))
  })

/** A server at one path, as Starlette has it: the same path with a slash more or less redirects there. */
async function serverAt(path, transport, script = {}) {
  const upstream = await startUpstream({
    tools: ['a'],
    intercept({ method, url, headers }, response) {
      const { pathname } = new URL(url, 'http://upstream')
      if (pathname === '/messages') return false
      if (pathname !== path) return response.writeHead(307, { location: path }).end()
      const fits = transport === 'sse' ? method === 'GET' : method === 'POST' || headers['mcp-session-id']
      return !fits && response.writeHead(405).end()
    },
    ...script,
  })
  return Object.assign(stack.keep(upstream), { at: (other) => new URL(other, upstream.url).href })
}

test.for([
  ['sse', '/sse/'],
  ['http', '/sse'],
  ['http', '/sse/'],
])(
  'an applied route to %s at %s comes to work, and its transport can be stated',
  async ([transport, path]) => {
    const upstream = await serverAt(path, transport)
    const [found, stated] = ['found', 'stated'].map((how) => `${how}-${upstream.port}`)
    await stack.apply(route(found, upstream.at(path)), granted(found))
    await shows(found, 'Listed')
    await eventually(() => works(found))

    await stack.services.catalogProber.stop()
    await stack.apply(
      route(stated, upstream.at(path)),
      manifest('RoutePolicy', stated, { transport }),
      granted(stated),
    )
    await works(stated).finally(() => stack.services.catalogProber.start())
  },
)

test('a stated transport stands, and status, doctor and call say when it is wrong', async () => {
  const upstream = await serverAt('/events', 'sse')
  await stack.apply(
    route('wrong', upstream.at('/events')),
    manifest('RoutePolicy', 'wrong', { transport: 'http' }),
    granted('wrong'),
  )
  await shows('wrong', 'WrongTransport')
  const [doctor, call] = await Promise.all([run('doctor', 'wrong'), run('call', 'wrong', 'a')])
  expect(doctor.stdout).toContain('First broken: catalog: the upstream speaks SSE; set transport: sse')
  expect(call.stderr).toContain('the upstream speaks SSE')
})

test('an upstream that always speaks the other transport changes its route only once', async () => {
  let refuses = 'POST'
  const upstream = await serverAt('/events', 'sse', {
    intercept: ({ method, url }, response) =>
      url === '/events' && method === refuses && response.writeHead(405).end(),
  })
  await stack.apply(route('fickle', upstream.at('/events')))
  expect(await stack.client.refreshTools('fickle')).toMatchObject({ reason: 'Listed' })
  const changes = async () => (await stack.client.history({ route: 'default/fickle' })).items
  const before = await changes()
  expect(before).toContainEqual(expect.objectContaining({ kind: 'ToolCatalog' }))
  refuses = 'GET'
  expect(await stack.client.refreshTools('fickle')).toMatchObject({ reason: 'WrongTransport' })
  expect(await changes()).toEqual(before)
})

test.for([
  ['http', '/mcp/?team=a', '/mcp'],
  ['sse', '/sse', '/sse/'],
])('add finds the URL and the transport of a server over %s, given %s', async ([transport, given, path]) => {
  const upstream = await serverAt(path, transport)
  const name = `added-${transport}`
  await stack.apply(granted(name))
  const added = await run('add', name, upstream.at(given))
  expect(added.stdout, added.stderr).toContain('Its catalog is filled')
  const { url } = (await stack.get('ToolRoute', name)).spec.upstream.external
  expect(url).toBe(upstream.at(path + new URL(url).search))
  expect(new URL(url).search).toBe(new URL(upstream.at(given)).search)
  await works(name)
  expect(await run('add', name, upstream.at(given))).toMatchObject({ code: 0 })
})

test("add states a transport, which does not outlast the route's URL", async () => {
  const [old, next] = [await serverAt('/events', 'sse'), await serverAt('/mcp', 'http')]
  await stack.apply(manifest('RoutePolicy', 'flag', { serverId: 'own' }), granted('flag'))
  await run('add', 'flag', old.at('/events'), '--transport', 'sse')
  expect((await stack.get('RoutePolicy', 'flag')).spec).toEqual({ serverId: 'own', transport: 'sse' })
  expect(old.requests[0].method).toBe('GET')
  await run('add', 'flag', next.url, '--replace')
  expect((await stack.get('RoutePolicy', 'flag')).spec).toEqual({ serverId: 'own' })
  await works('flag')
})

test('status, doctor and tools name a redirect', async () => {
  const upstream = await serverAt('/mcp', 'http')
  await stack.apply(route('slash', upstream.at('/mcp/')), granted('slash'))
  await shows('slash', 'UpstreamRedirects')
  const [doctor, tools] = await Promise.all([run('doctor', 'slash'), run('tools', 'slash')])
  expect(doctor.stdout).toContain('First broken: catalog: the upstream redirects to /mcp,')
  expect(tools.stderr).toContain('the upstream redirects to /mcp,')
})

test('status, doctor and tools name the tool that fails a list', async () => {
  const upstream = await serverAt('/mcp', 'http', { tools: ['a', { name: 'b', inputSchema: undefined }] })
  await stack.apply(route('bare', upstream.url), granted('bare'))
  await shows('bare', 'ToolUnreadable')
  const [doctor, tools] = await Promise.all([run('doctor', 'bare'), run('tools', 'bare')])
  expect(doctor.stdout).toContain('First broken: catalog: tool "b" has no valid inputSchema')
  expect(tools.stderr).toContain('tool "b" has no valid inputSchema')
})

test.for(['none', 'forward'])("an upstream's 401 is not blamed on the caller, in mode %s", async (mode) => {
  const upstream = await serverAt('/mcp', 'http', { bearer: 'another' })
  const name = `refusing-${mode}`
  await stack.apply(
    route(name, upstream.url),
    manifest('RoutePolicy', name, { upstreamAuth: { mode } }),
    granted(name),
  )
  await shows(name, 'CredentialsRequired')
  const [call, tools, doctor] = await Promise.all([
    run('call', name, 'a'),
    run('tools', name),
    run('doctor', name),
  ])
  for (const { code, stderr } of [call, tools]) {
    expect(stderr).toMatch(/the upstream refuses the gateway: 401.*\n.*upstreamAuth/)
    expect([code, stderr.includes('--token')]).toEqual([3, false])
  }
  expect(doctor.stdout).toMatch(/catalog +unknown .*all but the first are missing/)
  expect(doctor.stdout).toContain('First broken: upstream: refuses the gateway: 401')
  expect(
    (await run('call', name, 'a', '--token', await stack.token('alice', { api: true }))).stderr,
  ).toContain('--token')
})

test("an upstream's 404 is not blamed on the gateway", async () => {
  const upstream = await serverAt('/mcp', 'http', {
    intercept: (_, response) => response.writeHead(404).end('no such page'),
  })
  await stack.apply(route('misplaced', upstream.url), granted('misplaced'))
  const { code, stderr } = await run('call', 'misplaced', 'a')
  expect([code, stderr]).toEqual([1, expect.stringMatching(/the upstream answered 404.*\n.*route's URL/)])
})

test('through a Toolset, a 401 says that it is the server that refuses', async () => {
  let expired = false
  const upstream = await serverAt('/mcp', 'http', {
    intercept: (_, response) => expired && response.writeHead(401).end(),
  })
  await stack.apply(route('expiring', upstream.url), granted('expiring'))
  await shows('expiring', 'Listed')
  expired = true
  await eventually(async () =>
    expect((await run('call', 'expiring__a')).stdout).toMatch(/HTTP 401\. Its server .*toolplane doctor/),
  )
})
