import { randomUUID } from 'node:crypto'
import { join } from 'node:path'
import { appendDecisions, findDecision, migrate, openDatabase } from '@toolplane/store'
import { rowsOf } from '@toolplane/store/database'
import { countDecisions } from '@toolplane/store/queries/decisions-counts'
import { readLogAfter } from '@toolplane/store/queries/decisions-follow'
import { rollUpDecisions } from '@toolplane/store/queries/decisions-roll-up'
import { searchDecisions } from '@toolplane/store/queries/decisions-search'
import { trimDecisions } from '@toolplane/store/queries/decisions-trim'
import { freeOldTable, moveOldDecisions } from '@toolplane/store/queries/move-old-decisions'
import { sql } from 'drizzle-orm'
import { readMigrationFiles } from 'drizzle-orm/migrator'
import { drizzle } from 'drizzle-orm/node-postgres'
import { chunk, mapKeys, omit, range, snakeCase } from 'es-toolkit'
import fc from 'fast-check'
import pg from 'pg'
import { expect, onTestFinished, test } from 'vitest'
import { bytesOf, logTables, pagesRead, searchesForNothing, traffic } from '../support/decision-traffic.ts'
import { record } from '../support/decisions.ts'
import { eventually } from '../support/eventually.ts'
import { runPostgresTool } from '../support/postgres-tool.ts'
import { createDatabase } from '../support/servers.ts'
import { temporaryDirectory } from '../support/temporary-directory.ts'

const day = 86_400_000
const start = Math.floor(Date.now() / day) * day - 40 * day
const iso = (time) => new Date(time).toISOString()
const store = (db, decisions, more = {}) => appendDecisions(db, { bridge: 'b', decisions, ...more })
const search = (db, asked = {}) => searchDecisions(db, { namespaces: 'all', limit: 100, ...asked })
const databases = { 'a server': createDatabase, PGlite: () => `pglite:memory://${randomUUID()}` }

async function open(url: string, migrated = true) {
  const database = await openDatabase({ DATABASE_URL: url })
  onTestFinished(database.close)
  if (migrated) await migrate(database)
  return database
}

test('a decision takes under 300 bytes, and a search for what never happened does not grow with the log', async () => {
  const { db } = await open(await createDatabase())
  let stored = 0
  const timeOf = () => start + Math.floor((stored++ * day) / 25_000)
  const made = traffic(125, timeOf)
  const thousand = (from) => range(1000).map(() => from.next().value)
  async function pagesAfter(more: number) {
    for (const _ of range(more / 1000 - 1)) await store(db, thousand(made))
    // A search first looks at the newest few hundred, so both logs end alike.
    await store(db, thousand(traffic(125, timeOf, 1)))
    await db.execute(sql`analyze`)
    const pages = {}
    for (const [name, asked] of Object.entries(searchesForNothing))
      pages[name] = await pagesRead(db, async (db) =>
        expect(await search(db, { ...asked, limit: 10 })).toEqual([]),
      )
    return pages
  }
  const [small, large] = [await pagesAfter(5000), await pagesAfter(45_000)]
  // An index of ten times the size may be a level deeper.
  for (const name of Object.keys(small)) expect.soft(large[name], name).toBeLessThan(1.5 * small[name] + 20)
  expect((await bytesOf(db, logTables)) / 50_000).toBeLessThan(300)
})

const filters = {
  caller: fc.constantFrom('user:alice', 'user:bob', ...range(12).map((n) => `user:${n}`)),
  agent: fc.constantFrom(undefined, 'bot'),
  route: fc.constantFrom(undefined, '/gone', 'a/docs', 'a/mail', 'b/docs', 'c/docs'),
  tool: fc.constantFrom(undefined, 'get_doc', ''),
  toolset: fc.constantFrom(undefined, 'a/all'),
  method: fc.constantFrom('tools/call', 'prompts/get'),
  prompt: fc.constantFrom(undefined, 'hello'),
  resource: fc.constantFrom(undefined, undefined, 'docs://one', 'docs://two'),
  outcome: fc.constantFrom(undefined, undefined, 'failed', 'succeeded', 'no_result'),
}
// Two busy days after 36 quiet ones, with many decisions in the same millisecond and at midnight.
const time = fc.oneof(
  { weight: 3, arbitrary: fc.nat(47).map((hour) => start + 36 * day + (hour * day) / 24) },
  fc.nat(35).map((days) => start + days * day + day - 1),
)
const sample = (seed: number, numRuns: number, fields: object) =>
  fc
    .sample(fc.noBias(fc.record({ time, allowed: fc.boolean(), ...fields })), { seed, numRuns })
    .map((one) => record(one))
const released = sample(1, 1200, {
  ...omit(filters, ['toolset', 'prompt', 'resource', 'outcome']),
  displayName: fc.constantFrom(undefined, 'Zoë "Z"'),
  groups: fc.constantFrom([], ['ops', 'a,"b"']),
  traceId: fc.constantFrom(undefined, 'trace', '0af7651916cd43dd8448eb211c80319c'),
  revision: fc.constantFrom(undefined, 7),
  durationMs: fc.constantFrom(0.1, 12.345),
})
const later = sample(2, 1800, {
  ...filters,
  arguments: fc.constantFrom(undefined, { path: '/a' }, { path: '/b', limit: '4' }),
  breakGlass: fc.constantFrom(undefined, 'request-1'),
}).map((one) => ({ ...one, callMs: one.outcome && one.outcome !== 'no_result' ? 5 : undefined }))
const inOrder = [...released, ...later].map((one) => ({ ...one, time: iso(one.time), bridge: 'b' }))
const newestFirst = inOrder.toSorted((one, other) => (one.time + one.id < other.time + other.id ? 1 : -1))

async function expectSearchesExact(db, seed: number) {
  const more = {
    verdict: fc.constantFrom('allowed', 'refused'),
    argument: fc.constantFrom('path=/a', 'limit=4'),
    since: time.map(iso),
    until: time.map(iso),
  }
  const filter = fc.oneof(
    ...Object.entries({ ...filters, ...more }).map(([name, of]) => fc.record({ [name]: of })),
  )
  const scope = fc.constantFrom('all', 'all', ['a'], ['a', 'b', 'empty'])
  const asks = fc.tuple(fc.array(filter, { maxLength: 4 }), scope, fc.constantFrom(3, 40, 300))
  for (const [parts, namespaces, limit] of fc.sample(fc.noBias(asks), { seed, numRuns: 30 })) {
    const asked = Object.assign({}, ...parts)
    const [name, value] = asked.argument?.split('=') ?? []
    const expected = newestFirst.filter(
      (row) =>
        (namespaces === 'all' || namespaces.includes(row.route?.split('/')[0])) &&
        Object.keys(filters).every((field) => asked[field] === undefined || asked[field] === row[field]) &&
        (!asked.verdict || row.allowed === (asked.verdict === 'allowed')) &&
        (!name || row.arguments?.[name] === value) &&
        !(row.time < asked.since || row.time >= asked.until),
    )
    const first = await search(db, { ...asked, namespaces, limit })
    const second = await search(db, { ...asked, namespaces, limit, before: first.at(-1) })
    expect([...first, ...second], JSON.stringify([asked, namespaces, limit])).toEqual(
      expected.slice(0, 2 * limit),
    )
  }
}

async function expectWhole(db) {
  const followed = []
  for (let read = { position: 0, head: 1 }; read.position < read.head; ) {
    read = await readLogAfter(db, read.position, 700)
    followed.push(...read.entries)
  }
  expect(followed.map(({ decision }) => decision)).toEqual(
    inOrder.map((one) => omit(one, ['outcome', 'callMs'])),
  )
  expect(followed[released.length - 1].position).toBe(released.length)
  for (const one of [inOrder[0], inOrder.at(-1)]) expect(await findDecision(db, one.id)).toEqual(one)
  const period = { from: new Date(start), to: new Date(), stepSeconds: 86_400, scopes: [''] }
  const counts = [...(await countDecisions(db, period)).values()]
  expect(counts.reduce((sum, { allowed, refused }) => sum + allowed + refused, 0)).toBe(inOrder.length)
}

async function storeAsReleased(db) {
  const rows = released.map((one, index) => ({
    ...mapKeys(one, (_, field) => snakeCase(field)),
    time: iso(one.time),
    position: index + 1,
    bridge: 'b',
  }))
  const statements = [
    ...readMigrationFiles({ migrationsFolder: 'migrations' })
      .slice(0, 4)
      .flatMap((one) => one.sql),
    'create table schema_migrations as select generate_series(1, 4) as version',
    `insert into decision_head (position) values (${rows.length})`,
    `insert into decisions select * from json_populate_recordset(null::decisions, $rows$${JSON.stringify(rows)}$rows$)`,
  ]
  await db.transaction(async (tx) => {
    for (const statement of statements) await tx.execute(sql.raw(statement))
  })
}

async function upgraded() {
  const url = await createDatabase()
  const database = await open(url, false)
  await storeAsReleased(database.db)
  await migrate(database)
  return { url, db: database.db }
}

test.for(Object.keys(databases))(
  "on %s, 0.1.0's log is whole before, while and after it is moved",
  { timeout: 300_000 },
  async (kind) => {
    const database = await open(await databases[kind](), false)
    const { db } = database
    await storeAsReleased(db)

    // An upgrade that read the log would keep a large installation down for hours.
    const rowsRead = await db.transaction(async (tx) => {
      await migrate({ ...database, db: tx })
      return rowsOf(tx, sql`select pg_stat_get_xact_tuples_returned('old_decisions'::regclass)::int as rows`)
    })
    expect(rowsRead).toEqual([{ rows: 0 }])

    for (const [index, some] of chunk(later, 600).entries()) {
      const results = some.flatMap(({ id, outcome, callMs }) => (callMs ? { id, outcome, callMs } : []))
      // Results come early here. A real bridge's ids tell the day on which to look for a late one's decision.
      await store(db, [], { results })
      const again = released.slice(index, index + 1)
      await store(db, [
        ...some.map(({ outcome, callMs, ...one }) => ({ ...one, awaitsResult: outcome && true })),
        ...again,
      ])
    }
    await expectWhole(db)
    expect((await moveOldDecisions(db).next()).value).toBe(1000)
    await expectSearchesExact(db, 1)
    await expectWhole(db)
    await rollUpDecisions(db)
    for await (const moved of moveOldDecisions(db)) expect(moved).toBe(200)
    await freeOldTable(db)
    await expectSearchesExact(db, 2)
    await expectWhole(db)
    expect(await rowsOf(db, sql`select pg_relation_size('old_decisions')::int as bytes`)).toEqual([
      { bytes: 0 },
    ])
    expect(await rowsOf(db, sql`select id from call_results`)).toEqual([])

    await trimDecisions(db, new Date(start + 37 * day))
    expect(await search(db, { limit: 3000 })).toEqual(
      newestFirst.filter((row) => row.time >= iso(start + 37 * day)),
    )
  },
)

/** Holds a snapshot and a table, as pg_dump does. */
async function longBackup(url: string, table: string) {
  const client = new pg.Client(url)
  await client.connect()
  onTestFinished(() => client.end())
  await client.query(`begin isolation level repeatable read; select from ${table} limit 1`)
  const waiting = `select from pg_locks where not granted and relation = '${table}'::regclass`
  return {
    waitedFor: () => eventually(async () => (await client.query(waiting)).rowCount > 0),
    end: () => client.query('commit'),
  }
}

test("while a backup keeps 0.1.0's moved rows, storing and searching do not step over them", async () => {
  const { url, db } = await upgraded()
  const backup = await longBackup(url, 'old_decisions')
  const entriesRead = () =>
    db.transaction(async (tx) => {
      const count = sql`select sum(pg_stat_get_xact_tuples_returned(indexrelid))::int as entries
                        from pg_index where indrelid = 'old_decisions'::regclass`
      // It would for so small a table.
      await tx.execute(sql`set local enable_seqscan = off; set local enable_bitmapscan = off`)
      const [before] = await rowsOf(tx, count)
      await store(tx, [record()])
      expect(await search(tx, { limit: 10 })).toHaveLength(10)
      return (await rowsOf(tx, count))[0].entries - before.entries
    })
  for await (const _ of moveOldDecisions(db)) expect(await entriesRead()).toBeLessThan(100)

  const freed = freeOldTable(db)
  await backup.waitedFor()
  await store(db, [record()])
  await backup.end()
  await freed
  expect(await rowsOf(db, sql`select 1 where pg_relation_size('old_decisions') > 0`)).toEqual([])
})

test('an old day goes as a table, with the names that only it had, and waits for a backup without holding others up', async () => {
  const url = await createDatabase()
  const { db } = await open(url)
  const kept = record({ time: start + day })
  await store(db, [record({ time: start }), record({ time: start, caller: 'user:left' }), kept])
  const backup = await longBackup(url, 'decisions')
  const trimmed = trimDecisions(db, new Date(start + day))
  await backup.waitedFor()
  await store(db, [record({ time: start + 2 * day })])
  expect(await search(db)).toHaveLength(4)
  await backup.end()
  await trimmed

  expect(await search(db, { until: iso(start + 2 * day) })).toMatchObject([
    { id: kept.id, caller: 'user:alice' },
  ])
  expect(await rowsOf(db, sql`select relid from pg_partition_tree('decisions') where isleaf`)).toHaveLength(2)
  expect(await rowsOf(db, sql`select text from decision_names where field = 'caller'`)).toEqual([
    { text: 'user:alice' },
  ])
  expect((await readLogAfter(db, 0, 1)).entries).toMatchObject([{ position: 3 }])
})

test('a batch that comes again with its times on another day is stored once', async () => {
  const { db } = await open(await createDatabase())
  const one = record({ time: start })
  const progress = { since: start, before: 0, through: start, sentAt: start }
  for (const time of [start, start + day]) await store(db, [{ ...one, time }], { progress })
  expect(await search(db)).toHaveLength(1)
})

test('a rare match is found on either side of where a search stops reading the newest rows', async () => {
  const { db } = await open(await createDatabase())
  const rare = { alone: [589, 900, 1001], atTheEdge: [598, 599, 600, 601] }
  const toolOf = (nth) => Object.keys(rare).find((tool) => rare[tool].includes(nth)) ?? 'common'
  const made = range(1002).map((nth) => record({ time: start + 1000 - nth, tool: toolOf(nth) }))
  await store(db, made)
  for (const [tool, places] of Object.entries(rare))
    expect(await search(db, { tool, limit: 9 })).toMatchObject(places.map((nth) => ({ id: made[nth].id })))
})

test('loggers that store at once share their names, and a reader with a cursor misses nothing', async () => {
  const url = await createDatabase()
  const loggers = await Promise.all(range(4).map(() => open(url)))
  const batches = range(4).map((seed) =>
    chunk(sample(seed, 200, { caller: filters.caller, time: fc.constantFrom(start, start + day) }), 20),
  )
  const storing = Promise.all(
    loggers.map(async ({ db }, nth) => {
      for (const batch of batches[nth]) await store(db, batch)
    }),
  )
  const seen = []
  for (let position = 0; position < 800; ) {
    const read = await readLogAfter(loggers[0].db, position, 50)
    seen.push(...read.entries.map(({ decision }) => `${decision.id} ${decision.caller}`))
    position = read.position
  }
  await storing
  expect(seen.sort()).toEqual(
    batches
      .flat(2)
      .map(({ id, caller }) => `${id} ${caller}`)
      .sort(),
  )
})

/** Gives what restores it in place. */
async function backUp(url: string) {
  const file = join(await temporaryDirectory(), 'toolplane.dump')
  await runPostgresTool('pg_dump', url, '--format=custom', `--file=${file}`)
  return () => runPostgresTool('pg_restore', url, '--clean', '--if-exists', '--single-transaction', file)
}

test.for(['insert into decision_patterns', 'insert into decisions'])(
  "a batch that a restore interrupts before its `%s` is not put down to someone else's names",
  async (step) => {
    const url = await createDatabase()
    const { db } = await open(url)
    const [kept, caught, next] = ['a', 'b', 'c'].map((name, nth) =>
      record({ time: start + nth, caller: `user:${name}`, route: `${name}/docs` }),
    )
    await store(db, [kept])
    const restore = await backUp(url)
    // A day that the backup does not have.
    await store(db, [{ ...kept, id: randomUUID(), time: start + day }])
    async function execute(query) {
      if (db.dialect.sqlToQuery(query).sql.includes(step)) await restore()
      return db.execute(query)
    }
    const [{ status }] = await Promise.allSettled([
      store(Object.create(db, { execute: { value: execute } }), [caught]),
    ])
    await store(db, [next])
    // As NATS would.
    if (status === 'rejected') await store(db, [caught])
    expect(await search(db)).toMatchObject([next, caught, kept].map((one) => omit(one, ['time'])))
    expect(await search(db, { namespaces: ['c'] })).toMatchObject([{ id: next.id }])
  },
)

test.for(['from "old_decisions"', 'insert into decisions'])(
  "a restore during the move of 0.1.0's log, after its `%s`, loses none of it",
  async (step) => {
    const { url, db } = await upgraded()
    let restore = await backUp(url)
    await moveOldDecisions(db).next()
    async function query(...request) {
      const result = await db.$client.query(...request)
      if (request[0].text.includes(step)) restore = await restore?.()
      return result
    }
    for await (const _ of moveOldDecisions(drizzle({ client: { query } })));
    await freeOldTable(db)
    expect(restore).toBeUndefined()
    expect(await search(db, { limit: 2000 })).toHaveLength(released.length)
    expect(await rowsOf(db, sql`select id from old_decisions`)).toEqual([])
  },
)

test.for(Object.keys(databases))('on %s, any text is stored, found and rolled up', async (kind) => {
  const { db } = await open(await databases[kind]())
  const texts = ['a\0b', 'half\ud83d', '\\u0000', '\\\0', '{"a",NULL}', 'NULL', "😀 '\n", 'long'.repeat(5000)]
  const inEveryField = (text) => ({
    ...{ caller: text, displayName: text, agent: text, method: text, tool: text, traceId: text },
    ...{ route: `a/${text}`, groups: [text], resource: text, arguments: { [text]: text } },
  })
  await store(
    db,
    texts.map((text) => record({ time: start, ...inEveryField(text) })),
  )
  await rollUpDecisions(db)
  for (const held of texts.map((text) => text.replace('\0', '\ufffd').toWellFormed()))
    expect(await search(db, { namespaces: ['a'], tool: held })).toMatchObject([inEveryField(held)])
})
