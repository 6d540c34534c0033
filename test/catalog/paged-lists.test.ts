import { randomUUID } from 'node:crypto'
import { defaultGatewayKey } from '@toolplane/dev-env/boot/boot'
import { range } from 'es-toolkit'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { putCredential } from '../support/credentials.ts'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { rpc } from '../support/mcp-client.ts'
import { definition, startLister } from '../support/scripted-upstream.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

let stack
beforeAll(async () => {
  stack = await startStack()
})
afterAll(() => stack?.stop())

const refresh = (name) => stack.client.refreshTools(name, { wait: 'enforced' })

async function serve(name, starting, { policy = {}, spec = {} } = {}) {
  const upstream = stack.keep(await starting)
  await stack.apply(
    route(name, upstream.url, spec),
    manifest('RoutePolicy', name, policy),
    grant(name, name, ['user:alice']),
  )
  await refresh(name)
  return upstream
}

/** From one request, as a client that does not page would see it. */
async function listed(name, subject = 'alice') {
  const { message: body } = await (await stack.session(name, subject)).post(rpc('tools/list'))
  expect(body.result, JSON.stringify(body.error)).not.toHaveProperty('nextCursor')
  return body.result.tools
}
const names = async (name, subject?) => (await listed(name, subject)).map((tool) => tool.name).join(' ')

const catalogued = async (name) =>
  (await stack.get('ToolRoute', name)).status.conditions.find(({ type }) => type === 'Catalogued')

test('each caller gets the tools that they may call, from every page', async () => {
  const tools = ['get_a', 'put_a', 'get_secret', 'put_b', { name: 'get_b', description: 'é' }]
  const spec = { toolFilter: { deny: ['*_secret'] } }
  await serve('paged', startUpstream({ tools, pageSize: 2 }), { spec })
  await stack.apply(grant('some', 'paged', ['user:bob'], { tools: ['get_*'] }))
  expect(await names('paged')).toBe('get_a put_a get_b put_b')
  expect(await listed('paged', 'bob')).toEqual([
    definition('get_a'),
    definition('get_b', { description: 'é' }),
  ])
})

test('a tool that is pushed off the first page stays, and one that a probe no longer finds goes', async () => {
  const upstream = await serve('moving', startUpstream({ tools: ['b', 'c', 'd'], pageSize: 2 }))
  upstream.tools = ['a', { name: 'b', title: 'new' }, 'c', 'd']
  expect(await listed('moving')).toEqual([
    definition('a'),
    definition('b', { title: 'new' }),
    ...['c', 'd'].map((name) => definition(name)),
  ])
  upstream.tools = ['a', 'b']
  await refresh('moving')
  upstream.tools = ['a']
  expect(await names('moving')).toBe('a')
})

test('a keyed route is listed whole, also with cursors that are random and tied to a session', async () => {
  await putCredential(stack, 'key', 'a-long-secret')
  const credentials = [{ name: 'key', file: 'key', namespaces: ['default'], hosts: ['127.0.0.1'] }]
  await stack.apply(manifest('GatewayPolicy', defaultGatewayKey, { credentials }))
  const cursors = new Map()
  function list(cursor, { headers: { 'mcp-session-id': session } }) {
    if (cursor) return cursors.get(session) === cursor && { tools: [definition('b')] }
    return { tools: [definition('a')], nextCursor: cursors.set(session, randomUUID()).get(session) }
  }
  const policy = { upstreamAuth: { mode: 'credential', credential: 'key' } }
  await serve('keyed', startLister(list, { bearer: 'a-long-secret' }), { policy })
  expect(await names('keyed')).toBe('a b')
})

test('a pinned route lists a later tool only as it was approved', async () => {
  const upstream = await serve('pinned', startUpstream({ tools: ['a', 'b', 'c'], pageSize: 1 }), {
    policy: { pinTools: true },
  })
  expect(await names('pinned')).toBe('a b c')
  upstream.tools = ['a', { name: 'b', description: 'changed' }, 'c', 'd']
  await refresh('pinned')
  expect(await names('pinned')).toBe('a c')
})

/** It shows Alice a first page of her own. */
function personal(cursor, { headers }) {
  const hers = headers['x-person'] === 'alice'
  if (cursor) return { tools: [definition('b', { title: 'for all' })] }
  const own = hers ? [definition('b', { title: 'hers' }), definition('only_hers')] : []
  return { tools: [definition('a'), ...own], nextCursor: '2' }
}

async function servePersonal(name) {
  await serve(name, startLister(personal))
  await stack.apply(grant(`${name}-bob`, name, ['user:bob']))
  await (await stack.mcp(name, 'alice', { headers: { 'x-person': 'alice' } })).listTools()
  await eventually(async () => (await stack.client.tools(name)).items.length === 3)
  await refresh(name)
}

test('what was listed for one person is never added to the list of another', async () => {
  await servePersonal('personal')
  expect(await listed('personal', 'bob')).toEqual([definition('a'), definition('b', { title: 'for all' })])
})

test("nor does an approval of one person's text let the probe's text pass", async () => {
  await servePersonal('approved')
  await stack.apply(manifest('RoutePolicy', 'approved', { pinTools: true }))
  expect(await names('approved', 'bob')).toBe('a')
})

test('once an upstream lists only for a person, nothing is added, and status says what may be missing', async () => {
  const upstream = await serve('closing', startUpstream({ tools: ['a', 'b'], pageSize: 1 }))
  const token = await stack.token('alice')
  upstream.intercept = ({ headers }, response) => !headers.authorization && response.writeHead(401).end()
  await refresh('closing')
  const { tools } = await (await stack.mcp('closing', undefined, { token })).listTools()
  expect(tools).toEqual([definition('a')])
  expect(await catalogued('closing')).toMatchObject({
    reason: 'CredentialsRequired',
    message: expect.stringContaining('all but the first are missing'),
  })
})

test('a later tool that cannot be read is left out and named', async () => {
  await serve(
    'broken',
    startUpstream({ tools: ['a', { name: 'b', inputSchema: undefined }, 'c'], pageSize: 1 }),
  )
  expect(await names('broken')).toBe('a c')
  expect(await catalogued('broken')).toMatchObject({
    status: 'False',
    reason: 'ToolUnreadable',
    message: expect.stringContaining('tool "b" has no valid inputSchema'),
  })
})

test('later pages of 6 MB arrive', async () => {
  const tools = range(40).map((n) => ({ name: `t${n}`, description: 'x'.repeat(150_000) }))
  await serve('large', startUpstream({ tools, pageSize: 4 }))
  // A bridge gives the first page alone when it has not fetched the rest within seconds.
  await eventually(async () => expect((await listed('large')).length).toBe(40))
})

test('with the route service down, a bridge gives the pages that it holds, and otherwise the first', async () => {
  await serve('cold', startUpstream({ tools: ['cold_a', 'cold_b'], pageSize: 1 }))
  await serve('warm', startUpstream({ tools: ['warm_a', 'warm_b'], pageSize: 1 }))
  await names('warm')
  await stack.services.routeService.stop()
  expect([await names('warm'), await names('cold')]).toEqual(['warm_a warm_b', 'cold_a'])
})
