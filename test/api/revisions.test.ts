import { createClient } from '@toolplane/client'
import { Bus, changeStream } from '@toolplane/events'
import { routeService } from '@toolplane/route-service'
import { range } from 'es-toolkit'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { testLog } from '../support/log.ts'
import { grant, route, team } from '../support/manifests.ts'
import { query } from '../support/servers.ts'
import { startStack } from '../support/stack.ts'

let stack
let bus
let replica
beforeAll(async () => {
  stack = await startStack()
  bus = new Bus({ NATS_URL: [stack.endpoints.nats], NATS_REPLICAS: 1 }, testLog)
  const second = await stack.addService(routeService, { TOOLPLANE_API_ADDRESS: '127.0.0.1:0' })
  await eventually(() => !second.running.unready() && !bus.unready())
  replica = createClient({ url: second.running.url, token: stack.endpoints.token })
})
afterAll(async () => {
  await bus?.close()
  await stack?.stop()
})

const head = async () => (await stack.client.revisions({ limit: 1 })).items[0].revision

async function streamed() {
  const { streams } = await bus.manager()
  const { first_seq, last_seq } = (await streams.info(changeStream.name)).state
  const read = async (seq) => (await streams.getMessage(changeStream.name, { seq })).json()
  return Promise.all(range(first_seq, last_seq + 1).map(read))
}

const streamHoldsEveryRevisionInOrder = () =>
  eventually(async () => {
    const finished = (await streamed()).filter(({ data }) => data.part === data.parts)
    expect(finished.map(({ data }) => data.revision)).toEqual(range(1, (await head()) + 1))
  })

test('a revision records who, when, why, before and after, and who has it', async () => {
  await stack.apply(team('ops', ['user:a']))
  const { revision } = await stack.client.apply([team('ops', ['user:b'])], {
    reason: 'b takes over',
    wait: 'enforced',
  })
  const detail = await replica.revision(revision)
  expect(detail).toMatchObject({
    actor: 'user:admin',
    reason: 'b takes over',
    changes: [
      {
        kind: 'Team',
        action: 'update',
        before: { spec: { members: ['user:a'] } },
        after: { spec: { members: ['user:b'] } },
      },
    ],
  })
  expect(Date.parse(detail.time)).toBeLessThanOrEqual(Date.now())
  expect((await stack.client.revision(revision)).replicas.map(({ confirmed }) => confirmed)).toEqual([
    true,
    true,
    true,
  ])
})

test('writers racing on two replicas get revisions with no gap, and refusals use none', async () => {
  const before = await head()
  const results = await Promise.allSettled(
    range(60).map((index) => {
      const client = index % 2 ? replica : stack.client
      return index % 3
        ? client.apply([team(`t${index}`, [])])
        : client.put(team('ops', []), { ifAbsent: true })
    }),
  )
  const numbers = results.flatMap(({ value }) => value?.revision ?? []).sort((one, other) => one - other)
  expect(numbers).toEqual(range(before + 1, before + 41))
  await streamHoldsEveryRevisionInOrder()
})

test('a large revision is split into CloudEvents that hold every object', async () => {
  const grants = range(1500).map((index) =>
    grant(`big/g${index}`, 'r', ['user:a'], { reason: 'x'.repeat(800) }),
  )
  const { revision } = await stack.apply(grants)
  await streamHoldsEveryRevisionInOrder()
  const parts = (await streamed()).filter(({ data }) => data.revision === revision)
  expect(parts.length).toBeGreaterThan(4)
  expect(parts[0]).toMatchObject({ specversion: '1.0', type: 'dev.toolplane.revision.v1' })
  expect(parts.flatMap(({ data }) => data.changes)).toHaveLength(1500)
})

test('a wiped stream is filled again from Postgres, with the events that the writers sent', async () => {
  const sent = await streamed()
  await (await bus.manager()).streams.delete(changeStream.name)
  await streamHoldsEveryRevisionInOrder()
  expect(await streamed()).toEqual(sent)
})

test('Postgres itself refuses to rewrite history', async () => {
  const statements = ['revisions', 'changes', 'tool_definitions'].flatMap((table) => [
    `delete from ${table}`,
    `truncate ${table} cascade`,
  ])
  statements.push("update revisions set actor = 'x'", "update tool_definitions set json = '{}'")
  for (const statement of statements) {
    await expect(query(stack.environment.DATABASE_URL, statement)).rejects.toThrow(
      'history is never rewritten',
    )
  }
})

test('a wait that runs out says that the change is stored and who has not confirmed it', async () => {
  await stack.services.configPublisher.stop()
  const late = [route('late', 'http://nowhere.example/mcp')]
  await stack.client.apply(late)
  await stack.apply(team('needs-no-gateway', ['user:a']))
  const { problem } = await stack.client
    .apply(late, { wait: 'enforced', timeout: 0.3 })
    .catch((error) => error)
  expect(problem).toMatchObject({
    status: 504,
    revision: await head(),
    detail: expect.stringContaining('is stored'),
  })
  expect(problem.unconfirmed).toContainEqual(expect.stringContaining('gateway tool-gateway/default'))
  const { status } = await stack.get('ToolRoute', 'late')
  expect(status.url).toBeUndefined()
  expect(status.conditions).toContainEqual(
    expect.objectContaining({ type: 'Ready', status: 'False', reason: 'GatewayPending' }),
  )

  await stack.services.configPublisher.start()
  await stack.apply(late)
  expect((await stack.get('ToolRoute', 'late')).status.url).toBeDefined()
})
