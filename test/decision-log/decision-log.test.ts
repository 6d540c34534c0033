import { randomUUID } from 'node:crypto'
import { Bus } from '@toolplane/events'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { testLog } from '../support/log.ts'
import { grant, route } from '../support/manifests.ts'
import { toolCall } from '../support/mcp-client.ts'
import { publishBatch } from '../support/publish-batch.ts'
import { query } from '../support/servers.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

let stack
let revision
beforeAll(async () => {
  stack = await startStack()
  const { url } = stack.keep(await startUpstream())
  revision = (
    await stack.apply(
      route('team-a/docs', url),
      grant('team-a/ops', 'docs', ['group:ops'], { tools: ['get_*'] }),
    )
  ).revision
})
afterAll(() => stack?.stop())

const rows = (where, ...values) => query(stack.environment.DATABASE_URL, `select * from ${where}`, values)
const logged = (where, ...values) => eventually(async () => (await rows(where, ...values))[0] ?? false)
const open = (options = {}) => stack.session('team-a/docs', 'alice', { groups: ['ops', 'lunch'], ...options })

test('a call is logged with who, what and why, and without its arguments or token', async () => {
  const token = await stack.token('alice', {
    groups: ['ops', 'lunch'],
    claims: { preferred_username: 'Alice A' },
  })
  const traceId = '0af7651916cd43dd8448eb211c80319c'
  const session = await open({ token, headers: { traceparent: `00-${traceId}-b7ad6b7169203331-01` } })
  await session.post(toolCall('get_doc', { password: 'hunter2' }))
  const row = await eventually(
    async () => (await stack.client.decisions({ tool: 'get_doc' })).items[0] ?? false,
  )
  expect(row).toMatchObject({
    caller: 'user:alice',
    displayName: 'Alice A',
    route: 'team-a/docs',
    method: 'tools/call',
    allowed: true,
    reason: 'allowed',
    groups: ['ops'],
    traceId,
  })
  expect(row.revision).toBeGreaterThanOrEqual(revision)
  expect(row.durationMs).toBeGreaterThan(0)
  const everything = JSON.stringify([await rows('decisions'), await rows('decision_names')])
  for (const secret of ['hunter2', token.split('.')[2]]) expect(everything).not.toContain(secret)
})

test('a refusal is found by the id in its 403, even for a name that Postgres cannot hold', async () => {
  const { message } = await (await open()).post(toolCall('drop\0table'))
  expect(await eventually(() => stack.client.decision(message.error.data.decisionId))).toMatchObject({
    allowed: false,
    tool: 'drop\ufffdtable',
  })
})

test('decisions made while NATS is away arrive when it is back', async () => {
  const session = await open()
  await stack.servers.nats.stop()
  const { message } = await session.post(toolCall('delete_doc'))
  await stack.servers.nats.start()
  expect(await eventually(() => stack.client.decision(message.error.data.decisionId))).toMatchObject({
    reason: 'no_tool_grant',
  })
})

test('dropped decisions are marked once, however often their batch arrives', async () => {
  const bus = new Bus({ NATS_URL: [stack.endpoints.nats], NATS_REPLICAS: 1 }, testLog)
  const gap = (count) => ({
    bridge: 'b',
    decisions: [],
    dropped: { id: randomUUID(), count, from: 1000, to: 2000 },
  })
  const twice = gap(7)
  for (const batch of [twice, twice, gap(8)]) await eventually(() => publishBatch(bus, batch))
  await bus.close()
  await logged('decision_gaps where count = 8')
  expect(await rows('decision_gaps where count = 7')).toHaveLength(1)
})
