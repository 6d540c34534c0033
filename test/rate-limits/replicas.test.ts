import { authzBridge } from '@toolplane/authz-bridge'
import { range, sum } from 'es-toolkit'
import { Registry } from 'prom-client'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { checkRequest, connectBridge } from '../support/bridge-client.ts'
import { eventually } from '../support/eventually.ts'
import { testLog } from '../support/log.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { toolCall } from '../support/mcp-client.ts'
import { startStack } from '../support/stack.ts'
import { startTcpProxy } from '../support/tcp-proxy.ts'
import { startUpstream } from '../support/upstream.ts'

let stack
let bridges
const sizes = [1, 10, 200]

async function startBridge(environment = {}) {
  const metrics = new Registry()
  const settings = { ...stack.environment, EXT_AUTHZ_GRPC_BIND: '127.0.0.1:0', ...environment }
  const running = await authzBridge.start(settings, { log: testLog, metrics })
  const client = connectBridge(running.address)
  const peers = async () =>
    (await metrics.getSingleMetric('toolplane_bridge_rate_peers').get()).values[0].value
  stack.keep(running)
  stack.keep(client)
  return { ...client, running, peers }
}

const joined = (bridge, peers) =>
  eventually(async () => bridge.running.leased() && (await bridge.peers()) >= peers)

beforeAll(async () => {
  stack = await startStack()
  await stack.services.authzBridge.stop()
  const { url } = stack.keep(await startUpstream())
  // Enough that the policy takes several tuples.
  const tools = ['get_*', ...range(60).map((number) => `other_tool_${number}`)]
  await stack.apply(
    sizes.flatMap((calls) => [
      route(`of-${calls}`, url),
      grant(`of-${calls}`, `of-${calls}`, ['user:*']),
      manifest('RoutePolicy', `of-${calls}`, { rateLimits: [{ calls, per: '1h', tools }] }),
    ]),
  )
  for (const calls of sizes) await stack.client.refreshTools(`of-${calls}`, { wait: 'enforced' })
  bridges = await Promise.all(range(3).map(() => startBridge()))
  for (const bridge of bridges) await joined(bridge, 2)
})
afterAll(() => stack?.stop())

/** How many of these calls, all sent at once to each bridge, are allowed. */
async function flood(to, limit, caller, each) {
  const request = await checkRequest(stack, `of-${limit}`, caller, toolCall('get_doc'))
  const answers = await Promise.all(range(each).flatMap(() => to.map((bridge) => bridge.check(request))))
  expect(answers.filter(({ allowed, message }) => !allowed && message !== 'rate_limited')).toEqual([])
  return sum(answers.map(({ allowed }) => Number(allowed)))
}

test.for(sizes)(
  "three bridges under a flood keep one caller's limit of %i, and refuse no other caller",
  async (limit) => {
    const quiet = range(6).map((number) =>
      flood([bridges[number % 3]], limit, `quiet-${number}`, Math.min(limit, 20)),
    )
    const allowed = await flood(bridges, limit, 'flooder', 300)
    expect(allowed).toBeGreaterThanOrEqual(limit)
    expect(allowed).toBeLessThanOrEqual(limit + Math.max(limit / 5, 3))
    expect(await Promise.all(quiet)).toEqual(quiet.map(() => Math.min(limit, 20)))
  },
)

test('a caller who keeps to one bridge has the whole limit, and then none at the others', async () => {
  expect(await flood([bridges[0]], 200, 'loyal', 250)).toBe(200)
  expect(await flood(bridges.slice(1), 200, 'loyal', 50)).toBeLessThanOrEqual(12)
})

test('a bridge that starts later is told what was used', async () => {
  expect(await flood([bridges[0]], 10, 'early', 10)).toBe(10)
  const late = await startBridge()
  await joined(late, 3)
  expect(await flood([late], 10, 'early', 10)).toBeLessThanOrEqual(1)
})

test('a bridge whose connection to NATS hangs soon limits by itself', async () => {
  const proxy = stack.keep(await startTcpProxy(stack.endpoints.nats))
  const bridge = await startBridge({ NATS_URL: proxy.url, TOOLPLANE_DECISION_DEADLINE_SECONDS: '15' })
  await joined(bridge, 3)
  proxy.blackhole()
  expect(await flood([bridge], 10, 'cut-off', 20)).toBe(10)
})

test('while NATS is away each bridge limits by itself, also one that has just started, and they then share again', async () => {
  await stack.servers.nats.stop()
  const [old, other] = bridges
  await eventually(async () => !old.running.leased() && (await old.peers()) === 0)
  const fresh = await startBridge()
  for (const bridge of [old, fresh]) expect(await flood([bridge], 10, 'offline', 20)).toBe(10)
  await stack.servers.nats.start()
  await joined(other, 3)
  expect(await flood([other], 10, 'offline', 10)).toBeLessThanOrEqual(1)
})
