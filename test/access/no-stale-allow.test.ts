import { afterAll, beforeAll, expect, test } from 'vitest'
import { checkRequest, connectBridge } from '../support/bridge-client.ts'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route, team } from '../support/manifests.ts'
import { toolCall } from '../support/mcp-client.ts'
import { startStack } from '../support/stack.ts'
import { startTcpProxy } from '../support/tcp-proxy.ts'
import { startUpstream } from '../support/upstream.ts'

// A thousand take several minutes, so they are run on request.
const roundCount = Number(process.env.ROUNDS ?? 150)

let stack
let upstream
let natsLink
let second
let bridges

beforeAll(async () => {
  // Every refusal here counts as a verdict, so a stalled machine must not cause one.
  stack = await startStack()
  upstream = stack.keep(await startUpstream())
  natsLink = stack.keep(await startTcpProxy(stack.endpoints.nats))
  second = await stack.addBridge({ NATS_URL: natsLink.url })
  bridges = [stack.endpoints.bridge, second.address].map((address) => stack.keep(connectBridge(address)))
  await stack.apply(
    route('docs', upstream.url),
    grant('steady', 'docs', ['user:steady']),
    grant('crew', 'docs', ['team:crew']),
  )
  await catalogued('docs')
  await eventually(() => second.running.leased())
})
afterAll(() => stack?.stop())

const catalogued = (server) =>
  eventually(async () => (await stack.fga.tuples()).some(({ object }) => object === `tool:${server}/get_doc`))
const call = (subject, tool = 'get_doc', key = 'docs') => checkRequest(stack, key, subject, toolCall(tool))
const verdicts = (request) =>
  Promise.all(bridges.map(async (bridge) => (await bridge.check(request)).allowed))

/** Runs `work` while each request is asked of both bridges over and over. Gives how often each was allowed and refused. */
async function underLoad(requests, work) {
  let working = true
  const loops = requests.map(async (request) => {
    const counts = { allowed: 0, refused: 0 }
    while (working) for (const allowed of await verdicts(request)) counts[allowed ? 'allowed' : 'refused']++
    return counts
  })
  await work().finally(() => {
    working = false
  })
  return Promise.all(loops)
}

// Each way of giving access and taking it away again.
const ways = [
  [() => stack.apply(grant('alice', 'docs', ['user:alice'])), () => stack.delete('ToolGrant', 'alice')],
  [
    () => stack.apply(grant('alice', 'docs', ['user:alice'], { tools: ['get_*'] })),
    () => stack.delete('ToolGrant', 'alice'),
  ],
  [() => stack.apply(team('crew', ['user:alice'])), () => stack.apply(team('crew', []))],
]

async function rounds() {
  const alice = await call('alice')
  const [, steady] = await underLoad([alice, await call('steady')], async () => {
    for (let round = 0; round < roundCount; round++) {
      const [give, take] = ways[round % ways.length]
      await give()
      expect(await verdicts(alice), `after grant ${round}`).toEqual([true, true])
      await take()
      expect(await verdicts(alice), `after revocation ${round}`).toEqual([false, false])
    }
  })
  return steady
}

test('rounds of grant, call, revoke, call on two bridges under load', {
  timeout: 900_000,
}, async () => {
  const steady = await rounds()
  expect(steady.allowed).toBeGreaterThan(roundCount)
  expect(steady.refused).toBe(0)
})

test('as many more with one bridge cut off from NATS while it holds a cached allow', {
  timeout: 900_000,
}, async () => {
  const alice = await call('alice')
  await ways[0][0]()
  await eventually(() => second.running.leased())
  expect([await verdicts(alice), second.running.leased()]).toEqual([[true, true], true])
  natsLink.blackhole()
  await ways[0][1]()
  expect([await verdicts(alice), second.running.leased()]).toEqual([[false, false], false])
  expect((await rounds()).allowed).toBeGreaterThan(0)
  natsLink.restore()
  await eventually(() => second.running.leased())
})

async function neverAllowed(forbidden, before, after) {
  for (const cutOff of [false, true]) {
    if (cutOff) natsLink.blackhole()
    const counts = await underLoad(forbidden, async () => {
      for (let round = 0; round < 15; round++) for (const state of [after, before]) await stack.apply(state)
    })
    expect(counts.map(({ allowed }) => allowed)).toEqual(forbidden.map(() => 0))
    expect(counts[0].refused).toBeGreaterThan(30)
  }
  natsLink.restore()
  await eventually(() => second.running.leased())
}

test('narrowing a filter while adding a grant never lets the new caller reach the old tool', async () => {
  const before = [route('narrow', upstream.url), grant('narrow', 'narrow', ['user:old'])]
  const after = [
    route('narrow', upstream.url, { toolFilter: { deny: ['get_secret'] } }),
    grant('narrow', 'narrow', ['user:new']),
  ]
  await stack.apply(before)
  await catalogued('narrow')
  const [permitted, forbidden] = [
    await call('old', 'get_secret', 'narrow'),
    await call('new', 'get_secret', 'narrow'),
  ]
  await eventually(async () => expect(await verdicts(permitted)).toEqual([true, true]))
  await neverAllowed([forbidden, forbidden], before, after)
})

test('changing the upstream while swapping a grant never lets either caller reach the other upstream', async () => {
  const other = stack.keep(await startUpstream())
  const state = (url, subject) => [
    route('swap', url),
    grant('swap', 'swap', [`user:${subject}`], { tools: ['get_doc'] }),
  ]
  await stack.apply(state(other.url, 'new'))
  const oldAtNew = await call('old', 'get_doc', 'swap')
  await stack.apply(state(upstream.url, 'old'))
  const newAtOld = await call('new', 'get_doc', 'swap')
  expect(await verdicts(await call('old', 'get_doc', 'swap'))).toEqual([true, true])
  await neverAllowed([newAtOld, oldAtNew], state(upstream.url, 'old'), state(other.url, 'new'))
})

test('blocking someone while granting to them never lets them in', async () => {
  const block = (subject) => manifest('Block', 'b', { subjects: [subject] })
  const before = [block('user:nobody'), grant('blocked', 'docs', ['user:nobody'])]
  await stack.apply(before)
  await neverAllowed([await call('eve'), await call('nobody')], before, [
    block('user:eve'),
    grant('blocked', 'docs', ['user:eve']),
  ])
})
