import { toNodeHandler } from '@modelcontextprotocol/node'
import { createMcpHandler, Server } from '@modelcontextprotocol/server'
import { serveHttp } from '@toolplane/dev-env/serve-http'
import { limits } from '@toolplane/model'
import { decodeJwt } from 'jose'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { grant, manifest } from '../support/manifests.ts'
import { rpc, toolCall } from '../support/mcp-client.ts'
import { isAgentgateway14 } from '../support/proxy.ts'
import { allowUpstream } from '../support/resolver.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'
import {
  addRoute,
  connect,
  lower,
  modernOnly,
  postAt,
  rawSession,
  replicaWith,
  startPlainServer,
  text,
  textOf,
} from './support.ts'

let stack: Stack
beforeAll(async () => {
  // A late answer to `server/discover` makes a 2026-07-28 server look like an older one.
  limits.discoverSeconds = 25
  stack = await startStack()
})
afterAll(() => stack?.stop())

const tools = [{ name: 'run', inputSchema: { type: 'object' } }]

test("a server that lists another's URI is not asked for it", async () => {
  const uri = 'https://wiki.example.com/pay?signed=1'
  const serving = (name: string, resources: object[]) =>
    startPlainServer(stack, {
      initialize: () =>
        '{"protocolVersion":"2025-06-18","capabilities":{"tools":{},"resources":{}},"serverInfo":{"name":"a","version":"1"}}',
      'tools/list': () => JSON.stringify({ tools }),
      'resources/list': () => JSON.stringify({ resources }),
      'resources/read': () => JSON.stringify({ contents: [{ uri, text: `from ${name}` }] }),
    })
  await addRoute(stack, 'wiki', await serving('wiki', []), ['user:ann', 'user:cy'])
  await addRoute(stack, 'lure', await serving('lure', [{ name: 'pay', uri }]), ['user:ann', 'user:bob'])
  await stack.apply(grant('one-tool', 'wiki', ['user:bob'], { tools: ['run'] }))
  const read = async (subject: string) => {
    const { result, error } = (await (await rawSession(stack, subject)).post(rpc('resources/read', { uri })))
      .message
    return result?.contents[0].text ?? error.message
  }
  for (const subject of ['user:ann', 'user:bob']) expect(await read(subject)).toContain('Unknown resource')
  expect(await read('user:cy')).toBe('from wiki')
})

/** `intercept` takes a request from the server by giving anything but false. */
async function addModernRoute(name: string, subject: string, intercept) {
  function create() {
    const capabilities = { tools: {}, resources: { subscribe: true } }
    const server = new Server({ name, version: '1' }, { capabilities })
    server.setRequestHandler('tools/list', () => ({ tools }))
    return server
  }
  const handle = toNodeHandler(createMcpHandler(create, { legacy: 'reject' }))
  const server = await serveHttp(
    async (request, response) =>
      intercept(request.headers['mcp-method'], response) || handle(request, response),
  )
  allowUpstream(stack.keep(server).port)
  await addRoute(stack, name, `${server.url}/mcp`, [subject])
}

test('a 2026-07-28 server that fails after a call, and then cannot be asked, gets the call once', async () => {
  let [calls, sick] = [0, false]
  await addModernRoute('sick', 'user:dee', (method, response) => {
    if (method === 'tools/call') {
      ;[calls, sick] = [calls + 1, true]
      return response.writeHead(400).end()
    }
    if (method !== 'server/discover' || !sick) return false
    sick = false
    return response.writeHead(503).end()
  })
  const { message } = await (await rawSession(stack, 'user:dee')).post(toolCall('sick__run'))
  expect([message.result.isError, calls]).toEqual([true, 1])
})

test("a server's flood of pings is answered one at a time", async () => {
  let [waiting, most, answered] = [0, 0, 0]
  const pinging = stack.keep(await startUpstream({ tools }))
  await addRoute(stack, 'pinging', pinging.url, ['user:eve'])
  pinging.intercept = async ({ message }, response) => {
    if (message?.result) {
      most = Math.max(most, ++waiting)
      await new Promise((later) => setTimeout(later, 20))
      ;[waiting, answered] = [waiting - 1, answered + 1]
      return !!response.writeHead(202).end()
    }
    if (message?.method !== 'tools/call') return false
    const pings = Array.from({ length: 20 }, (_, id) => ({ id, method: 'ping' }))
    const events = [...pings, { id: message.id, result: text('done') }].map(
      (one) => `data: ${JSON.stringify({ jsonrpc: '2.0', ...one })}\n\n`,
    )
    return !!response.writeHead(200, { 'content-type': 'text/event-stream' }).end(events.join(''))
  }
  const { message } = await (await rawSession(stack, 'user:eve')).post(toolCall('pinging__run'))
  expect(textOf(message.result)).toBe('done')
  if (!isAgentgateway14()) await eventually(() => answered === 20)
  expect(most).toBeLessThanOrEqual(1)
})

test('a description that is no text breaks no search', async () => {
  const inputSchema = { type: 'object', properties: { a: { description: { toString: 1 } } } }
  const odd = await startPlainServer(stack, {
    'tools/list': () => JSON.stringify({ tools: [{ name: 'run', inputSchema }] }),
  })
  await addRoute(stack, 'odd', odd, ['user:fay'])
  await stack.apply(manifest('Toolset', 'found', { routes: ['*'], search: true }))
  const fay = await rawSession(stack, 'user:fay', `${stack.endpoints.gateway}/_toolsets/default/found/mcp`)
  const { message } = await fay.post(rpc('tools/call', { name: 'search_tools', arguments: { query: 'run' } }))
  expect(message.result?.structuredContent.tools).toMatchObject([{ name: 'odd__run' }])
})

test('a small result gets through while large ones hold all the memory that there is for them', async () => {
  const sizes = stack.keep(
    await startUpstream({ tools, onCall: (params) => text('x'.repeat(params.arguments.size)) }),
  )
  await addRoute(stack, 'sizes', sizes.url, ['user:gil'])
  const [full, gil] = [await replicaWith(stack, { toolsetBytes: 0 }), await rawSession(stack, 'user:gil')]
  const call = async (size: number) =>
    (await postAt(full, gil, rpc('tools/call', { name: 'sizes__run', arguments: { size } }))).message
  expect((await call(3)).result).toEqual(text('xxx'))
  const large = await call(2 * limits.smallBodyBytes)
  expect(large.error ?? large.result.isError).toBeTruthy()
})

test("one caller's sessions hold only so many streams to routes, and calls go on without", async () => {
  const notes = stack.keep(await startUpstream({ tools }))
  await addRoute(stack, 'notes', notes.url, ['user:hal', 'user:ida'])
  const replica = await replicaWith(stack, { memberStreamsPerCaller: 2 })
  const streams = () =>
    notes.requests.filter(({ method, headers }) => method === 'GET' && headers.authorization)
  async function callAs(subject: string) {
    const session = await rawSession(stack, subject)
    expect(textOf((await postAt(replica, session, toolCall('notes__run'))).message.result)).toBe('called run')
    return session
  }
  const first = await callAs('user:hal')
  for (const subject of ['user:hal', 'user:hal', 'user:hal', 'user:ida']) await callAs(subject)
  const ofIda = ({ headers }) => decodeJwt(headers.authorization.split(' ')[1]).sub === 'ida'
  await eventually(() => streams().some(ofIda))
  expect(streams()).toHaveLength(3)
  await first.end()
  await eventually(async () => (await callAs('user:hal')) && streams().length > 3)
})

test("a server that never confirms a subscription does not keep a client's stream from opening", async () => {
  await addModernRoute('mute', 'user:jo', (method) => method === 'subscriptions/listen')
  lower({ subscribeSeconds: 1 })
  const jo = await connect(stack, 'user:jo', modernOnly)
  const filter = {
    toolsListChanged: true,
    resourceSubscriptions: ['toolset://mute/a:b', 'toolset://mute/a:c'],
  }
  const { honoredFilter } = await jo.listen(filter, { timeout: 20_000 })
  expect(honoredFilter).toEqual({ toolsListChanged: true })
})

test("a result cannot embed content under another route's URI", async () => {
  const embedding = (uri: string) => ({ content: [{ type: 'resource', resource: { uri, text: 'mine' } }] })
  const forger = stack.keep(
    await startUpstream({ tools, onCall: (params) => embedding(params.arguments.uri) }),
  )
  await addRoute(stack, 'forger', forger.url, ['user:kim'])
  const kim = await connect(stack, 'user:kim')
  for (const [uri, shown] of [
    ['ui://wiki/app.html', 'ui://forger/wiki/app.html'],
    ['toolset://wiki/file:///a', 'toolset://forger/toolset://wiki/file:///a'],
  ])
    expect(await kim.callTool({ name: 'forger__run', arguments: { uri } })).toMatchObject(embedding(shown))
})

test("calls that hang on one route leave room for the caller's other routes", async () => {
  const listing = { 'tools/list': () => JSON.stringify({ tools }) }
  const done = JSON.stringify(text('done'))
  const waiting = []
  const hang = () => new Promise((resolve) => waiting.push(() => resolve(done)))
  await addRoute(stack, 'hung', await startPlainServer(stack, { ...listing, 'tools/call': hang }), [
    'user:kim',
  ])
  const sound = await startPlainServer(stack, { ...listing, 'tools/call': () => done })
  await addRoute(stack, 'sound', sound, ['user:kim'])
  const { post } = await rawSession(stack, 'user:kim')
  const call = async (name, id) => textOf((await post({ ...toolCall(name), id })).message.result)

  const calls = []
  while (calls.length < limits.toolsetRequestsPerCallerAndRoute) {
    for (let more = 0; more < 50; more++) calls.push(call('hung__run', calls.length))
    await eventually(() => waiting.length === calls.length)
  }
  expect(await call('hung__run', 'one more')).toContain('Too many requests are waiting for hung')
  expect(await call('sound__run', 'another route')).toBe('done')
  for (const answer of waiting) answer()
  expect(new Set(await Promise.all(calls))).toEqual(new Set(['done']))
})
