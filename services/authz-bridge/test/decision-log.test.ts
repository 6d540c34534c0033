import { Bus, consumeDecisions } from '@toolplane/events'
import { sumBy } from 'es-toolkit'
import { v7 as uuidv7 } from 'uuid'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { eventually } from '../../../test/support/eventually.ts'
import { testLog } from '../../../test/support/log.ts'
import { startDecisionLog } from '../src/toolplane/decision-log.ts'
import { ask, call, signed } from './support/gateway.ts'
import { type Rig, startRig } from './support/rig.ts'

let rig: Rig
let consuming: Promise<void>
const stopping = new AbortController()
const batches = []
const logged = (server) =>
  batches.flatMap(({ decisions }) => decisions).filter(({ route }) => route === `default/${server}`)

beforeAll(async () => {
  rig = await startRig()
  consuming = consumeDecisions(
    rig.bus,
    stopping.signal,
    // A publish that is slow to be acknowledged is sent again, so a batch may come twice.
    async (batch) =>
      batches.some(({ decisions }) => decisions[0]?.id === batch.decisions[0]?.id) || batches.push(batch),
    expect.unreachable,
  )
})
afterAll(async () => {
  stopping.abort()
  await consuming
  await rig?.stop()
})

test('each request is one record, with no argument', async () => {
  const server = await rig.route(['group:sre#member caller mcp:$'], { groups: ['sre'] })
  const claims = { groups: ['sre', 'dev'], preferred_username: 'Al\0ice' }
  const traceId = 'ab'.repeat(16)
  const headers = { ...signed('bot'), traceparent: `00-${traceId}-${'1'.repeat(16)}-01` }
  const { metadata } = await rig.check(server, 'alice', ask('tools/list'), { claims })
  await rig.gateway.trim('{"tools":[]}', metadata)
  await rig.check(server, 'alice', ask('x'.repeat(2_000_000)), { claims })
  const { denied } = await rig.check(server, 'alice', call('read', { key: 'hunter2' }), { claims, headers })
  await eventually(() => logged(server).some(({ tool }) => tool))
  expect(logged(server).map(({ method }) => method)).toEqual(['tools/list', 'x'.repeat(1024), 'tools/call'])
  expect(logged(server)[2]).toEqual({
    id: JSON.parse(denied.body).error.data.decisionId,
    time: expect.any(Number),
    caller: 'user:alice',
    displayName: 'Al\uFFFDice',
    agent: 'bot',
    route: `default/${server}`,
    method: 'tools/call',
    tool: 'read',
    allowed: false,
    reason: 'no_agent_grant',
    groups: ['sre'],
    revision: rig.syncer.revision,
    durationMs: expect.any(Number),
    traceId,
  })
  expect(await rig.metrics.metrics()).toContain(
    'toolplane_bridge_decisions_total{verdict="deny",reason="no_agent_grant"} 1',
  )
})

test('what does not fit is counted and marked, and the rest arrives', async () => {
  const bus = new Bus({ NATS_URL: [rig.bus.connection.getServer()], NATS_REPLICAS: 1 }, testLog)
  onTestFinished(() => bus.close())
  let counted = 0
  const log = startDecisionLog(
    bus,
    'flooded',
    {
      dropped: (count) => {
        counted += count
      },
    },
    testLog,
  )
  const record = { time: 1, allowed: true, reason: 'allowed', groups: [], durationMs: 1 }
  const total = 40_000
  for (let n = 0; n < total; n++)
    log.add({ ...record, id: uuidv7(), tool: (n < 300 ? '\x01' : 'x').repeat(1024) })
  expect(counted).toBeGreaterThan(0)
  const own = () => batches.filter(({ bridge }) => bridge === 'flooded')
  await eventually(() => sumBy(own(), ({ decisions }) => decisions.length) === total - counted)
  await log.stop()
  expect(sumBy(own(), ({ dropped }) => dropped?.count ?? 0)).toBe(counted)
})

test('a bridge that has lost its lease records the groups that it last heard were granted', async () => {
  const server = await rig.route(['group:sre#member caller mcp:$'], { groups: ['sre'] })
  rig.syncer.leasing = false
  onTestFinished(async () => {
    rig.syncer.leasing = true
    await eventually(() => rig.bridge.leased())
  })
  await eventually(() => !rig.bridge.leased())
  await rig.check(server, 'alice', ask('ping'), { claims: { groups: ['dev', 'sre'] } })
  await eventually(() => logged(server).length > 0)
  expect(logged(server)).toMatchObject([{ allowed: true, groups: ['sre'] }])
  expect(logged(server)[0].revision).toBeUndefined()
})

test('stopping sends what is left', async () => {
  const server = await rig.route([])
  await rig.check(server, 'alice', ask('ping'))
  await rig.bridge.stop()
  await eventually(() => logged(server).length === 1)
})
