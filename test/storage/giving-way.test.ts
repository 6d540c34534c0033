import { setImmediate as nextTurn } from 'node:timers/promises'
import { configPublisher } from '@toolplane/config-publisher'
import { Bus, recheckChannel } from '@toolplane/events'
import { createLogger } from '@toolplane/service-kit'
import { tupleSyncer } from '@toolplane/tuple-syncer'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { testLog } from '../support/log.ts'
import { grant, route } from '../support/manifests.ts'
import { initialize, postMcp } from '../support/mcp-client.ts'
import { query, uniqueName } from '../support/servers.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { startTcpProxy } from '../support/tcp-proxy.ts'
import { startUpstream } from '../support/upstream.ts'

let stack: Stack
let upstream
let onLogged = (_: string) => {}
beforeAll(async () => {
  stack = await startStack({ log: createLogger('warn', { write: (line) => onLogged(line) }) })
  upstream = stack.keep(await startUpstream())
})
afterAll(() => stack?.stop())

const services = { tupleSyncer, configPublisher }
const linkTo = async (setting: string) => stack.keep(await startTcpProxy(stack.environment[setting]))
const leaseOf = async ({ name }) =>
  (await query(stack.environment.DATABASE_URL, 'select * from leases where name = $1', [name]))[0]

function addRoute(name = uniqueName()) {
  const manifests = [route(name, upstream.url), grant(name, name, ['user:alice'])]
  return stack.client.apply(manifests, { wait: 'enforced', timeout: 60 })
}

/** A leader and a standby, each with a link of its own to one dependency. */
async function startPair(key: keyof typeof services, setting: string) {
  const [leaderLink, standbyLink] = [await linkTo(setting), await linkTo(setting)]
  const leader = await stack.services[key].start({ [setting]: leaderLink.url })
  await addRoute()
  const standby = await stack.addService(services[key], { [setting]: standbyLink.url })
  onTestFinished(async () => {
    await standby.stop()
    await leader.start()
  })
  await eventually(() => !standby.running.unready())
  return { leader, leaderLink, standby, standbyLink }
}

test.each([
  ['tupleSyncer', 'NATS_URL', 'cannot reach NATS'],
  ['tupleSyncer', 'OPENFGA_URL', 'cannot reach OpenFGA'],
  ['configPublisher', 'NATS_URL', 'cannot reach NATS'],
] as const)('a leading %s that alone has lost %s gives way, and says why', async (key, setting, cause) => {
  const { leader, leaderLink, standby } = await startPair(key, setting)
  leaderLink.cut()
  await addRoute()
  expect(leader.running.unready()).toContain(cause)
  await eventually(() => !standby.running.unready())
  leaderLink.restore()
  await eventually(() => !leader.running.unready())
})

test('when every syncer has lost NATS, the leader stays and goes on writing tuples', async () => {
  const { leader, leaderLink, standby, standbyLink } = await startPair('tupleSyncer', 'NATS_URL')
  await addRoute('shared')
  standbyLink.cut()
  await eventually(() => !!standby.running.unready())
  leaderLink.cut()
  await eventually(() => !!leader.running.unready())
  const before = await leaseOf(tupleSyncer)
  await eventually(async () => (await leaseOf(tupleSyncer)).expires_at - before.expires_at > 4000)
  await stack.client.delete('ToolGrant', 'shared')
  await eventually(async () => !(await stack.fga.check('user:alice', 'can_call', 'mcp:shared')))
  expect((await leaseOf(tupleSyncer)).epoch).toBe(before.epoch)
})

test('a syncer that gives way first outwaits the lease of a bridge that it cannot tell', async () => {
  const { leaderLink } = await startPair('tupleSyncer', 'OPENFGA_URL')
  const bridgeLink = await linkTo('NATS_URL')
  const bridge = await stack.addBridge({ NATS_URL: bridgeLink.url })
  const gateway = await stack.addGatewayReplica({ TOOLPLANE_BRIDGE_ADDRESS: bridge.address })
  await addRoute('cached')
  await eventually(async () => !!(await stack.get('ToolRoute', 'cached')).status.tools)
  await addRoute()
  const token = await stack.token('alice')
  const status = async () => (await postMcp(`${gateway.url}/mcp/cached`, initialize, { token })).status
  await eventually(async () => bridge.running.leased() && (await status()) === 200)

  const leaving = new Promise<void>((resolve) => {
    onLogged = (line) => line.includes('to a standby') && resolve(bridgeLink.blackhole())
  })
  leaderLink.cut()
  await leaving
  await stack.delete('ToolGrant', 'cached')
  expect(await status()).toBe(403)
  bridgeLink.restore()
})

test('a publisher that cannot push shows its lag', async () => {
  const link = await linkTo('NATS_URL')
  const { running } = await stack.services.configPublisher.start({ NATS_URL: link.url })
  const lag = async (unit: string) =>
    (await running.metrics.getSingleMetric(`toolplane_publisher_lag_${unit}`).get()).values[0].value
  await addRoute()
  await eventually(async () => (await lag('seconds')) === 0)
  link.cut()
  for (const name of ['first', 'second']) await stack.client.apply([route(name, 'https://docs.invalid/mcp')])
  await eventually(async () => (await lag('revisions')) >= 2)
  expect(await lag('seconds')).toBeGreaterThan(0)
  link.restore()
  await eventually(async () => (await lag('revisions')) + (await lag('seconds')) === 0)
})

test('a new leader answers a recheck that came before it had read the store', async () => {
  const bus = new Bus({ NATS_URL: [stack.endpoints.nats], NATS_REPLICAS: 1 }, testLog)
  stack.keep({ stop: () => bus.close() })
  await eventually(() => !bus.unready())
  const link = await linkTo('OPENFGA_URL')
  link.cut()
  await stack.services.tupleSyncer.start({ OPENFGA_URL: link.url })
  let answer
  // Until it leads, NATS says that no one listens, and says so before it answers the flush.
  await eventually(() => {
    answer = bus.request(recheckChannel, { scopes: 'all' }, 30_000)
    return Promise.race([answer.then(() => false), bus.connection.flush().then(() => nextTurn())])
  })
  link.restore()
  expect(await answer).toBe(true)
})
