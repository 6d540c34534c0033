import { randomBytes, randomUUID } from 'node:crypto'
import { createClient } from '@toolplane/client'
import { Bus } from '@toolplane/events'
import { limits } from '@toolplane/model'
import { routeService } from '@toolplane/route-service'
import { appendDecisions, openDatabase, subjectsSeen } from '@toolplane/store'
import { readLogPosition } from '@toolplane/store/queries/decisions-follow'
import { rollUpDecisions } from '@toolplane/store/queries/decisions-roll-up'
import { trimDecisions } from '@toolplane/store/queries/decisions-trim'
import { parse } from 'csv-parse/sync'
import { chunk, range } from 'es-toolkit'
import fc from 'fast-check'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { collect, record, viewer } from '../support/decisions.ts'
import { eventually } from '../support/eventually.ts'
import { testLog } from '../support/log.ts'
import { publishBatch } from '../support/publish-batch.ts'
import { runCommand, startCommand } from '../support/run-command.ts'
import { query } from '../support/servers.ts'
import { startStack } from '../support/stack.ts'

const [minute, hour, day] = [60_000, 3_600_000, 86_400_000]
const start = Math.floor(Date.now() / day) * day - 2 * day
const iso = (time) => new Date(time).toISOString()
const values = {
  caller: fc.constantFrom('user:alice', 'user:bob', 'anonymous'),
  agent: fc.constantFrom(undefined, 'bot', 'helper'),
  route: fc.constantFrom(undefined, 'team-a/docs', 'team-a/mail', 'team-b/docs', 'team-c/docs'),
  tool: fc.constantFrom(undefined, 'get_doc', "o'clock"),
}
// Few distinct times, so that pages break between decisions of the same millisecond.
const time = fc.nat(60).map((step) => start + step * 7 * minute)
const log = fc
  .sample(fc.record({ ...values, time, allowed: fc.boolean() }), { seed: 1, numRuns: 2300 })
  .map(record)
  .sort((one, other) => other.time - one.time || (one.id < other.id ? 1 : -1))
const period = { since: iso(start), until: iso(start + day) }
const gap = { id: randomUUID(), count: 7, from: start + hour, to: start + 2 * hour }

let stack
let database
let env
let readers
const store = (decisions, dropped?) => appendDecisions(database.db, { bridge: 'b', decisions, dropped })

beforeAll(async () => {
  stack = await startStack()
  database = await openDatabase(stack.environment)
  await stack.apply(viewer('team-a/one', 'one'), viewer('team-a/two', 'two'), viewer('team-b/two', 'two'))
  // Every batch comes twice, cut differently, and all at once.
  await Promise.all([...chunk(log, 300), ...chunk(log, 470)].map((batch) => store(batch, gap)))
  readers = [
    { client: stack.client, sees: () => true },
    { client: await stack.clientAs('one'), sees: ({ route }) => /^team-a\//.test(route) },
    { client: await stack.clientAs('two'), sees: ({ route }) => /^team-[ab]\//.test(route) },
  ]
  env = { TOOLPLANE_API: stack.endpoints.api, TOOLPLANE_TOKEN: stack.endpoints.token }
})
afterAll(async () => {
  await database?.close()
  await stack?.stop()
})

async function all(items) {
  const found = []
  for await (const item of items) found.push(item)
  return found
}

test('every filter pages through exactly the matches that the reader may see', async () => {
  const search = fc.record(
    { ...values, verdict: fc.constantFrom('allowed', 'refused'), since: time.map(iso), until: time.map(iso) },
    { requiredKeys: [] },
  )
  const property = fc.asyncProperty(fc.constantFrom(...readers), search, async ({ client, sees }, asked) => {
    const found = all(client.allDecisions({ ...asked, limit: 97 }))
    if (asked.route && !sees(asked)) return void (await expect(found).rejects.toMatchObject({ status: 403 }))
    const expected = log.filter(
      (row) =>
        sees(row) &&
        Object.keys(values).every((field) => !asked[field] || asked[field] === row[field]) &&
        (!asked.verdict || row.allowed === (asked.verdict === 'allowed')) &&
        (!asked.since || iso(row.time) >= asked.since) &&
        (!asked.until || iso(row.time) < asked.until),
    )
    expect((await found).map(({ id }) => id)).toEqual(expected.map(({ id }) => id))
  })
  await fc.assert(property, { seed: 2, numRuns: 60, examples: readers.map((reader) => [reader, {}]) })
})

test.each(Object.entries({ minute, hour, day }))(
  'counts by the %s are exact under redelivery',
  async (step, ms) => {
    for (const { client, sees } of readers) {
      for (const route of [undefined, 'team-a/mail']) {
        const { items } = await client.decisionCounts({ ...period, step, route })
        const rows = log.filter((row) => sees(row) && (!route || row.route === route))
        const expected = range(start, start + day, ms).map((from) => {
          const within = rows.filter((row) => row.time >= from && row.time < from + ms)
          const allowed = within.filter((row) => row.allowed).length
          return { start: iso(from), allowed, refused: within.length - allowed }
        })
        expect(items).toEqual(expected)
      }
    }
  },
)

test('counts end exactly at a time, and take the filters of a search', async () => {
  const [within] = log.filter((row) => row.time === start + 35 * 7 * minute)
  for (const { client, sees } of readers) {
    for (const until of [within.time, within.time + 1].map(iso)) {
      for (const filter of [
        {},
        { route: 'team-a/mail' },
        { verdict: 'refused' },
        { caller: 'user:bob', tool: 'get_doc' },
      ]) {
        const { items } = await client.decisionCounts({ ...filter, since: period.since, until, step: 'day' })
        const valueIn = (row, field) =>
          field === 'verdict' ? (row.allowed ? 'allowed' : 'refused') : row[field]
        const fits = (row) => Object.entries(filter).every(([field, text]) => valueIn(row, field) === text)
        const rows = log.filter((row) => sees(row) && fits(row) && iso(row.time) < until)
        const allowed = rows.filter((row) => row.allowed).length
        expect(items).toEqual([{ start: period.since, allowed, refused: rows.length - allowed }])
      }
    }
  }
})

test('a count that has too many to read says where it starts', async () => {
  const since = start - day
  const many = range(limits.decisionsCounted + 10).map((nth) => record({ time: since + nth, tool: 'many' }))
  await store(many)
  const asked = { tool: 'many', since: iso(since), until: iso(start), step: 'day' }
  expect(await stack.client.decisionCounts(asked)).toMatchObject({
    items: [{ allowed: limits.decisionsCounted }],
    countedFrom: iso(since + 10),
  })
  await trimDecisions(database.db, new Date(start))
})

test("another namespace's decision does not exist for a tenant", async () => {
  const { client } = readers[1]
  const on = (route) => log.find((row) => row.route === route).id
  expect(await client.decision(on('team-a/docs'))).toMatchObject({ route: 'team-a/docs', bridge: 'b' })
  for (const id of [on('team-b/docs'), on(undefined), randomUUID()])
    await expect(client.decision(id)).rejects.toMatchObject({ status: 404 })
})

test('a gap shows in the periods that it touches, and its size only to those who see everything', async () => {
  const times = { from: iso(gap.from), to: iso(gap.to) }
  expect((await stack.client.decisions(period)).gaps).toEqual([{ ...times, bridge: 'b', count: 7 }])
  expect((await readers[1].client.decisionCounts(period)).gaps).toEqual([times])
  expect((await stack.client.decisions({ since: iso(gap.to + 1) })).gaps).toEqual([])
})

test.each([
  ['decisions', { tool: 'a\0b' }],
  ['decisions', { since: '0000-01-01T00:00:00Z' }],
  ['decisions', { cursor: 'nonsense' }],
  ['decisions', { route: 'docs' }],
  ['decisions', { route: 'team-a/docs', namespace: 'team-b' }],
  ['decisions', { verdcit: 'refused' }],
  ['decision', 'no-uuid'],
  ['decisionCounts', { step: 'minute', since: iso(start) }],
])('%s(%j) is refused as bad input', async (call, input) => {
  await expect(stack.client[call](input)).rejects.toMatchObject({ status: 400 })
})

test('texts too long for an index are stored and found, and subjects are remembered', async () => {
  const long = () =>
    String.fromCharCode(...range(1024).map(() => 0x4e00 + (randomBytes(2).readUInt16BE() % 20_000)))
  const odd = record({ caller: long(), agent: long(), tool: long(), groups: [long(), 'ops'] })
  await store([odd])
  expect((await stack.client.decisions({ tool: odd.tool })).items).toMatchObject([{ id: odd.id }])
  await rollUpDecisions(database.db)
  const seen = ['user:bob', 'agent:bot', 'group:ops']
  expect(await subjectsSeen(database.db, [...seen, 'user:bot', 'group:lunch'])).toEqual(new Set(seen))
})

describe('the command', () => {
  const run = (...args) => runCommand(['decisions', ...args], { env })

  test('exports every match, across pages, and warns of the gap', async () => {
    const { stdout, stderr } = await run('--until', period.until, '--export', 'jsonl')
    expect(
      stdout
        .trimEnd()
        .split('\n')
        .map((line) => JSON.parse(line).id),
    ).toEqual(log.map(({ id }) => id))
    expect(stderr).toContain('lacks 7 decisions')
  })

  test("keeps a caller's text from becoming a formula, or moving the cursor", async () => {
    const tools = ['=1+1', '+1', '-1', '@sum', '\t=1', 'a,"b"\n\u001b[2J']
    await store(
      tools.map((tool, index) => record({ tool, caller: 'user:eve', time: Date.now() - index * minute })),
    )
    const { stdout } = await run('--caller', 'user:eve', '--export', 'csv')
    const rows = parse(stdout, { columns: true })
    expect(rows.map(({ tool }) => tool)).toEqual([
      ...tools.slice(0, -1).map((tool) => `'${tool}`),
      tools.at(-1),
    ])
    const table = await run('--caller', 'user:eve', '--since', '1h')
    expect(table.stdout).toContain('a,"b"\\u000a\\u001b[2J')
    expect((await run(rows[0].id)).stdout).toMatch(/tool +=1\+1/)
  })

  test('follows', async () => {
    const { lines, stop } = await startCommand(['decisions', '-f', '--tool', 'live'], /Following/, env)
    const live = record({ tool: 'live' })
    await store([record(), live])
    await eventually(() => lines.length > 1).finally(stop)
    expect(lines.slice(1)).toEqual([expect.stringContaining(live.id)])
  })
})

test('a follower gets its own decisions once each, late ones too, across a restart', async () => {
  const { dataOf } = await collect((signal) =>
    readers[1].client.followDecisions({ signal, verdict: 'allowed' }),
  )
  const [first, late] = [record(), record({ time: Date.now() - hour })]
  await store([record({ route: 'team-b/docs' }), record({ allowed: false }), first])
  await eventually(() => dataOf('decision').length > 0)
  await stack.services.routeService.stop()
  await store([first, late], { ...gap, id: randomUUID() })
  await stack.services.routeService.start()
  await eventually(() => dataOf('gap').length > 0)
  expect(dataOf('decision').map(({ id }) => id)).toEqual([first.id, late.id])
  expect(dataOf('gap')).toEqual([{ from: iso(gap.from), to: iso(gap.to) }])
})

test('a follower that resumes after years passes over what retention has taken', async () => {
  await rollUpDecisions(database.db)
  const lastEventId = String(await readLogPosition(database.db))
  const years = 'set position = position + 1e11'
  await query(
    stack.environment.DATABASE_URL,
    `with rolled as (update decision_rollup ${years}) update decision_head ${years}`,
  )
  const kept = record({ time: Date.now() + 2 * day })
  await store([kept])
  const { dataOf } = await collect((signal) => stack.client.followDecisions({ signal, lastEventId }))
  await eventually(() => dataOf('decision').length > 0)
  expect(dataOf('decision')).toMatchObject([{ id: kept.id }])
})

test('a follower of one replica gets what another stored', async () => {
  const other = await stack.addService(routeService, { TOOLPLANE_API_ADDRESS: '127.0.0.1:0' })
  await eventually(() => !other.running.unready())
  const client = createClient({ url: other.running.url, token: stack.endpoints.token })
  const { dataOf } = await collect((signal) => client.followDecisions({ signal }))
  const bus = new Bus({ NATS_URL: [stack.endpoints.nats], NATS_REPLICAS: 1 }, testLog)
  const sent = range(20).map(() => record({ route: 'team-a' }))
  for (const one of sent) await eventually(() => publishBatch(bus, { bridge: 'b', decisions: [one] }))
  await bus.close()
  await eventually(() => dataOf('decision').length === sent.length)
  expect(new Set(dataOf('decision').map(({ id }) => id))).toEqual(new Set(sent.map(({ id }) => id)))
  // A bridge without a lease gives a server id for the route, and this one reads like a namespace.
  await expect(readers[1].client.decision(sent[0].id)).rejects.toMatchObject({ status: 404 })
  await other.stop()
})

test('retention deletes old decisions with their rollups, and nothing newer', async () => {
  await store([record({ time: Date.now() - 40 * day, caller: 'user:gone', tool: 'old' })])
  await stack.services.decisionLogger.start({ TOOLPLANE_DECISION_RETENTION_DAYS: '30' })
  await eventually(async () => (await subjectsSeen(database.db, ['user:gone'])).size === 0)
  expect((await stack.client.decisions({ tool: 'old' })).items).toEqual([])
  expect(await query(stack.environment.DATABASE_URL, "select from decision_uses where tool = 'old'")).toEqual(
    [],
  )

  async function heldOn() {
    const { items, gaps } = await stack.client.decisionCounts({ ...period, step: 'day' })
    const found = await all(stack.client.allDecisions({ ...period, limit: 1000 }))
    return [found.length, items[0].allowed + items[0].refused, gaps.length]
  }
  await trimDecisions(database.db, new Date(start + day - 1))
  expect(await heldOn()).toEqual([log.length, log.length, 2])
  await trimDecisions(database.db, new Date(start + day))
  expect(await heldOn()).toEqual([0, 0, 0])
})
