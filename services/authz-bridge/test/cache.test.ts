import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest'
import { eventually } from '../../../test/support/eventually.ts'
import { call, signed } from './support/gateway.ts'
import { indexed, type Rig, startRig } from './support/rig.ts'

let rig: Rig
beforeAll(async () => {
  rig = await startRig()
})
afterAll(() => rig?.stop())

const alice = 'user:alice caller mcp:$'
const read = (server, options) => rig.reason(server, 'alice', call('read'), options)
const revoke = async (server) => {
  await rig.store.delete(alice.replace('$', server))
  await rig.push({ touched: [`mcp:${server}`] })
}
async function checksDuring(work) {
  const before = rig.relay.checks.length
  await work()
  return rig.relay.checks.slice(before)
}
const counted = async (result) =>
  (await rig.metrics.getSingleMetric('toolplane_bridge_cache_checks_total').get()).values.find(
    ({ labels }) => labels.result === result,
  ).value

test('one answer serves every tool of a grant, until a push touches its route', async () => {
  const [server, other] = [await rig.route([alice]), await rig.route([alice])]
  expect(await checksDuring(() => read(server))).toHaveLength(1)
  await revoke(other)
  const hits = await counted('hit')
  const again = async () => expect(await rig.reason(server, 'alice', call('write'))).toBe('allowed')
  expect(await checksDuring(again)).toEqual([])
  expect(await counted('hit')).toBe(hits + 1)
  await revoke(server)
  expect(await read(server)).toBe('no_route_grant')
})

test.each([
  ['its caller', ['user:alice']],
  ['everything', 'all'],
  ['more names than are kept track of', Array.from({ length: 60_000 }, (_, n) => `user:${n}`)],
])('an answer ends with a push that touches %s', async (_, touched) => {
  const server = await rig.route(['team:$#member caller mcp:$', 'user:alice member team:$'])
  expect(await read(server)).toBe('allowed')
  await rig.store.delete(`user:alice member team:${server}`)
  await rig.push({ touched })
  expect(await read(server)).toBe('no_route_grant')
})

test('only groups that a grant names are sent, and they are part of the key', async () => {
  const server = await rig.route(['group:sre#member caller mcp:$'], { groups: ['sre'] })
  const [{ contextual_tuples }] = await checksDuring(async () =>
    expect(await read(server, { claims: { groups: ['dev', 'sre', 'sre'] } })).toBe('allowed'),
  )
  expect(contextual_tuples.tuple_keys.map(({ object }) => object)).toEqual(['group:sre'])
  expect(await read(server, { claims: { groups: ['dev'] } })).toBe('no_route_grant')
})

test('an answer, kept or on its way, ends when a grant expires, with no push', async () => {
  const expiry = Date.now() + 3_600_000
  const [kept, flying] = [
    await rig.route([], { expiries: [expiry] }),
    await rig.route([], { expiries: [expiry] }),
  ]
  for (const server of [kept, flying]) await rig.store.writeUntil(alice.replace('$', server), expiry)
  expect(await read(kept)).toBe('allowed')
  const held = rig.relay.holdNext()
  const early = read(flying)
  const release = await held
  vi.setSystemTime(expiry)
  onTestFinished(() => vi.useRealTimers())
  expect([await read(kept), await read(flying)]).toEqual(['no_route_grant', 'no_route_grant'])
  release()
  await early
  expect(await read(flying)).toBe('no_route_grant')
})

test('equal checks in flight are asked once', async () => {
  const server = await rig.route([alice])
  const shared = await counted('shared')
  const checks = await checksDuring(async () => {
    const held = rig.relay.holdNext()
    const reasons = Promise.all([read(server), read(server), read(server)])
    const release = await held
    await eventually(async () => (await counted('shared')) === shared + 2)
    release()
    expect(await reasons).toEqual(['allowed', 'allowed', 'allowed'])
  })
  expect(checks).toHaveLength(1)
})

test('an allow that was read before a revocation is neither shared, returned nor kept', async () => {
  const server = await rig.route([alice])
  const held = rig.relay.holdNext()
  const early = read(server)
  const release = await held
  await revoke(server)
  expect(await read(server)).toBe('no_route_grant')
  release()
  expect([await early, await read(server)]).toEqual(['no_route_grant', 'no_route_grant'])
})

const changes = [
  [
    'tool_filtered',
    (server) => rig.push({ routes: [[server, indexed(server, { filter: { deny: ['*'] } })]] }),
  ],
  ['stale_config', (server) => rig.push({ routes: [[server, indexed(server, { fingerprint: 'new' })]] })],
  ['unknown_route', (server) => rig.push({ routes: [[server, null]] })],
  ['blocked', (server) => rig.push({ blocked: [`agent:${server}`] })],
  [
    'no_agent_grant',
    async (server) => {
      await rig.store.delete(`user:alice user agent:${server}`)
      await rig.push({ touched: [`agent:${server}`] })
    },
  ],
  [
    'no_route_grant',
    async (server) => {
      await rig.store.delete(alice.replace('$', server))
      await rig.push({ end: true })
    },
  ],
]
const routeWithAgent = (...tuples) =>
  rig.route([alice, 'agent:$ caller tool:$/*', ...tuples], { entries: { people: [], agents: ['*'] } })

test.each(changes)('a decision that was kept ends with a push: %s', async (reason, change) => {
  const server = await routeWithAgent('user:alice user agent:$')
  const decide = () => read(server, { headers: signed(server) })
  expect([await decide(), await decide()]).toEqual(['allowed', 'allowed'])
  await change(server)
  expect(await decide()).toBe(reason)
  await eventually(() => rig.bridge.leased())
})

test('an agent that the index lacks is refused, whatever tuples there are', async () => {
  const server = await routeWithAgent('user:alice user agent:$')
  await rig.push({ agents: [[server, null]] })
  expect(await read(server, { headers: signed(server) })).toBe('no_agent_grant')
})

test('a decision that was kept ends when the grant of its agent expires', async () => {
  const expiry = Date.now() + 60_000
  const server = await routeWithAgent()
  await rig.store.writeUntil(`user:alice user agent:${server}`, expiry)
  await rig.push({ agents: [[server, { groups: [], expiries: [expiry] }]] })
  const headers = signed(server)
  expect(await read(server, { headers })).toBe('allowed')
  vi.setSystemTime(expiry)
  onTestFinished(() => vi.useRealTimers())
  expect(await read(server, { headers })).toBe('no_agent_grant')
})

test.each(changes)('a decision that a push overtakes is made again: %s', async (reason, change) => {
  const server = await routeWithAgent('user:alice user agent:$')
  const held = rig.relay.holdNext()
  const decided = read(server, { headers: signed(server) })
  const release = await held
  await change(server)
  release()
  expect(await decided).toBe(reason)
  await eventually(() => rig.bridge.leased())
})

test('changes to other routes and other blocks do not make it start over', async () => {
  const server = await rig.route([alice])
  rig.relay.onAnswer = () =>
    rig.push({ routes: [['busy', indexed('busy')]], touched: ['mcp:busy'], blocked: ['user:bob'] })
  onTestFinished(() => {
    rig.relay.onAnswer = undefined
  })
  expect(await checksDuring(async () => expect(await read(server)).toBe('allowed'))).toHaveLength(1)
})

test('a new session starts with nothing cached', async () => {
  const server = await rig.route([alice])
  expect(await read(server)).toBe('allowed')
  await rig.store.delete(alice.replace('$', server))
  rig.syncer.session = ''
  await eventually(() => rig.syncer.session !== '' && rig.bridge.leased())
  expect(await read(server)).toBe('no_route_grant')
})

test('a lease that runs out takes the cache, and decisions under way, with it', async () => {
  const [kept, flying] = [await rig.route([alice, 'mcp:$ exposed_by tool:$/read']), await rig.route([alice])]
  expect(await read(kept)).toBe('allowed')
  const held = rig.relay.holdNext()
  const decided = read(flying)
  const release = await held
  await rig.store.delete(alice.replace('$', kept), alice.replace('$', flying))
  rig.syncer.ttlMs = 0.001
  await eventually(() => !rig.bridge.leased())
  release()
  expect([await decided, await read(kept)]).toEqual(['no_route_grant', 'no_route_grant'])
})

test('with the cache off, each decision asks', async () => {
  const uncached = await startRig({ environment: { TOOLPLANE_DECISION_CACHE: 'off' } })
  onTestFinished(uncached.stop)
  const server = await uncached.route([alice])
  expect(await uncached.reason(server, 'alice', call('read'))).toBe('allowed')
  await uncached.store.delete(alice.replace('$', server))
  expect(await uncached.reason(server, 'alice', call('read'))).toBe('no_route_grant')
})
