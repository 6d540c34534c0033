import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { grant, manifest, route, team } from '../support/manifests.ts'
import { connectMcp, initialize, postMcp, rpc, toolCall, toolNames } from '../support/mcp-client.ts'
import { startServerEverything } from '../support/server-everything.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

let stack
let everything

beforeAll(async () => {
  stack = await startStack()
  everything = stack.keep(await startServerEverything())
  await stack.apply(
    route('echoes', everything.url, { toolFilter: { allow: ['echo'] } }),
    route('sums', everything.url, { toolFilter: { allow: ['get-s*'], deny: ['*structured*'] } }),
    route('all', everything.url),
    grant('echoes', 'echoes', ['user:alice']),
    grant('sums', 'sums', ['user:alice']),
  )
})
afterAll(() => stack?.stop())

const textOf = ({ content }) => content[0].text

test('two routes to one server list and call different tools', async () => {
  const [echoes, sums] = await Promise.all([stack.mcp('echoes', 'alice'), stack.mcp('sums', 'alice')])
  expect(await toolNames(echoes)).toEqual(['echo'])
  expect(await toolNames(sums)).toEqual(['get-sum'])
  expect(textOf(await echoes.callTool({ name: 'echo', arguments: { message: 'hi' } }))).toContain('hi')
  expect(textOf(await sums.callTool({ name: 'get-sum', arguments: { a: 2, b: 3 } }))).toContain('5')
})

test('a filtered tool is unknown, and its call never reaches the upstream', async () => {
  const session = await stack.session('echoes', 'alice')
  const { status, message } = await session.post(toolCall('get-env'))
  expect([status, message.error]).toEqual([400, { code: -32602, message: 'Unknown tool: get-env' }])
  expect(everything.received('tools/call').map(({ message }) => message.params.name)).not.toContain('get-env')
})

test('no token is 401, and no grant is 403 with a reason and a decision id', async () => {
  expect((await stack.post('all', undefined, initialize)).status).toBe(401)
  const { status, message } = await stack.post('all', 'alice', initialize)
  expect([status, message.error.data.reason]).toEqual([403, 'no_route_grant'])
  expect(message.error.data.decisionId).toMatch(/^[0-9a-f-]{36}$/)
})

test('a grant opens a route, and a revocation refuses the very next call of an open session', async () => {
  await stack.apply(grant('bob', 'all', ['user:bob']))
  const mcp = await stack.mcp('all', 'bob')
  const echo = () => mcp.callTool({ name: 'echo', arguments: { message: 'still here' } })
  expect(textOf(await echo())).toContain('still here')
  await stack.delete('ToolGrant', 'bob')
  await expect(echo()).rejects.toMatchObject({ status: 403 })
})

test('a grant of some tools, through a team, trims the list and closes prompts', async () => {
  await stack.apply(
    team('sre', ['user:carol']),
    grant('sre', 'all', ['team:sre'], { tools: ['echo', 'get-su?'] }),
  )
  expect(await toolNames(await stack.mcp('all', 'carol'))).toEqual(['echo', 'get-sum'])
  const session = await stack.session('all', 'carol')
  expect((await session.post(toolCall('get-env'))).message.error.data.reason).toBe('no_tool_grant')
  expect((await session.post(rpc('prompts/get', { name: 'simple-prompt' }))).message.error.data.reason).toBe(
    'whole_route_needed',
  )
  await stack.apply(team('sre', []))
  expect((await session.post(toolCall('echo', { message: 'x' }))).status).toBe(403)
})

test("a filter leaves a whole-route caller's prompts alone", async () => {
  expect((await (await stack.mcp('echoes', 'alice')).listPrompts()).prompts.length).toBeGreaterThan(0)
})

test("a trusted upstream receives the caller's bearer unchanged, at either path of the route", async () => {
  const token = await stack.token('alice')
  const { status } = await stack.get('ToolRoute', 'echoes')
  expect(status.url).toBe(`${stack.endpoints.gateway}/default/echoes/mcp`)
  for (const url of [status.url, `${stack.endpoints.gateway}/mcp/echoes`]) {
    const mcp = await connectMcp(url, { token })
    await mcp.callTool({ name: 'echo', arguments: { message: url } })
    await mcp.close()
    expect(everything.received('tools/call').at(-1).headers.authorization).toBe(`Bearer ${token}`)
  }
})

test.each(['jwt', 'none'])('on a %s gateway an untrusted upstream receives no bearer', async (mode) => {
  const upstream = stack.keep(await startUpstream())
  const gateway = `edge/${mode}`
  await stack.apply(
    manifest('ToolGateway', gateway),
    manifest('GatewayPolicy', gateway, { auth: { mode }, trustedUpstreams: [] }),
    route(gateway, upstream.url, { toolGatewayRef: { name: mode } }),
    grant(gateway, mode, ['user:alice']),
  )
  await (await stack.mcp(gateway, 'alice', { gateway })).callTool({ name: 'get_doc' })
  expect(upstream.calls()).toEqual(['get_doc'])
  expect(upstream.requests.filter(({ headers }) => headers.authorization)).toEqual([])
})

test('an SSE upstream serves, and a query string reaches the upstream as written', async () => {
  const upstream = stack.keep(await startUpstream())
  await stack.apply(
    route('legacy', upstream.sseUrl),
    route('keyed', `${upstream.url}?tenant=a%2Fb&home=$HOME#part`),
    grant('legacy', 'legacy', ['user:alice']),
    grant('keyed', 'keyed', ['user:alice']),
  )
  expect(textOf(await (await stack.mcp('legacy', 'alice')).callTool({ name: 'get_doc' }))).toBe(
    'called get_doc',
  )
  await (await stack.mcp('keyed', 'alice')).callTool({ name: 'list_docs' })
  expect(upstream.received('tools/call').at(-1).url).toBe('/mcp?tenant=a%2Fb&home=$HOME')
})

test('a 1.x client works too', async () => {
  const client = new Client({ name: 'old', version: '1' })
  const headers = { authorization: `Bearer ${await stack.token('alice')}` }
  await client.connect(
    new StreamableHTTPClientTransport(new URL(stack.routeUrl('echoes')), { requestInit: { headers } }),
  )
  expect(await toolNames(client)).toEqual(['echo'])
  await client.close()
})

test('a new upstream ends open sessions, and a serverId moves the first path', async () => {
  const [first, second] = [stack.keep(await startUpstream()), stack.keep(await startUpstream())]
  await stack.apply(route('team-a/docs', first.url), grant('team-a/docs', 'docs', ['user:alice']))
  const session = await stack.session('team-a/docs', 'alice')
  await stack.apply(
    route('team-a/docs', second.url),
    manifest('RoutePolicy', 'team-a/docs', { serverId: 'Docs_2' }),
  )
  expect([400, 404]).toContain((await session.post(toolCall('get_doc'))).status)
  expect(first.calls()).toEqual([])

  const at = async (id) =>
    postMcp(`${stack.endpoints.gateway}/mcp/${id}`, initialize, { token: await stack.token('alice') })
  expect([(await at('team-a.docs')).status, (await at('Docs_2')).status]).toEqual([404, 200])
})

test('a deleted route is gone from the gateway', async () => {
  await stack.apply(route('brief', everything.url), grant('brief', 'brief', ['user:alice']))
  expect((await stack.post('brief', 'alice', initialize)).status).toBe(200)
  await stack.delete('ToolRoute', 'brief')
  expect((await stack.post('brief', 'alice', initialize)).status).toBe(404)
})
