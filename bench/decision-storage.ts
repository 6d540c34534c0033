import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { Teardown } from '@toolplane/dev-env/boot/teardown'
import { startPostgres } from '@toolplane/dev-env/programs/postgres'
import type { DecisionRecord } from '@toolplane/model'
import { appendDecisions, migrate, openDatabase, type Queries } from '@toolplane/store'
import { rollUpDecisions } from '@toolplane/store/queries/decisions-roll-up'
import { searchDecisions } from '@toolplane/store/queries/decisions-search'
import { trimDecisions } from '@toolplane/store/queries/decisions-trim'
import { moveOldDecisions } from '@toolplane/store/queries/move-old-decisions'
import { searchOldDecisions } from '@toolplane/store/queries/old-decisions'
import { sql } from 'drizzle-orm'
import { chunk, mapKeys, range, snakeCase } from 'es-toolkit'
import {
  bytesOf,
  logTables,
  pagesRead,
  searchesForNothing,
  searchesForPages,
  traffic,
} from '../test/support/decision-traffic.ts'
import type { Run, Section } from './section.ts'
import { median, sample, timed } from './support/timing.ts'

const dayMs = 86_400_000
const perDay = 10_000
const people = 1000
const old = '0.1.0'

/** Each day's decisions come at 100 a second. */
const timeOf = (nth: number) => Date.UTC(2026, 0, 1) + Math.floor(nth / perDay) * dayMs + (nth % perDay) * 10

const asOldRows = (decisions: DecisionRecord[], before: number) =>
  JSON.stringify(
    decisions.map((one, index) => ({
      ...mapKeys(one, (_, field) => snakeCase(field)),
      time: new Date(one.time),
      position: before + index + 1,
      bridge: 'bench',
    })),
  )

async function compareSearches(db: Queries, oldDb: Queries, size: string, report: Run['report']) {
  for (const [name, filter] of Object.entries({ ...searchesForPages, ...searchesForNothing })) {
    const asked = { namespaces: 'all' as const, limit: 101, ...filter }
    const found = await searchDecisions(db, asked)
    if (name in searchesForNothing && found.length > 0) throw new Error(`${name} found something`)
    const oldMs = median(await sample(5, () => searchOldDecisions(oldDb, asked)))
    report({
      work: `Search ${size}: ${name}`,
      unit: 'ms',
      value: median(await sample(15, () => searchDecisions(db, asked))),
      against: { name: old, value: oldMs },
      note: `${found.length} found, ${await pagesRead(db, (counted) => searchDecisions(counted, asked))} pages read`,
    })
  }
}

/** `oldDb` gets the same decisions in the table and indexes of 0.1.0. Rolling up is timed with neither. */
async function measure(db: Queries, oldDb: Queries, { report }: Run): Promise<void> {
  await oldDb.execute(sql`insert into decision_head (old_through) values ('infinity')`)
  const made = traffic(people, timeOf)
  let stored = 0
  for (const total of [3 * perDay, 30 * perDay]) {
    const [size, added, spent] = [
      `of ${total.toLocaleString('en')}`,
      total - stored,
      { now: 0, old: 0, rolling: 0 },
    ]
    while (stored < total) {
      for (const decisions of chunk(
        range(perDay).map(() => made.next().value as DecisionRecord),
        500,
      )) {
        const rows = asOldRows(decisions, stored)
        spent.now += await timed(() => appendDecisions(db, { bridge: 'bench', decisions }))
        spent.old += await timed(() =>
          oldDb.execute(
            sql`insert into old_decisions select * from jsonb_populate_recordset(null::old_decisions, ${rows})`,
          ),
        )
        stored += decisions.length
      }
      spent.rolling += await timed(() => rollUpDecisions(db))
      // As autovacuum does in the course of a real day.
      await db.execute(sql`vacuum analyze decision_names, decision_patterns`)
    }
    const rate = (ms: number) => (added * 1000) / ms
    const against = { name: old, value: rate(spent.old) }
    report({ work: `Store a log ${size}, 500 a batch`, unit: '/s', value: rate(spent.now), against })
    report({ work: `Roll up a log ${size}`, unit: '/s', value: rate(spent.rolling) })
    const each = async (on: Queries, tables: string) => (await bytesOf(on, tables)) / total
    report({
      work: `Bytes a decision ${size}, with indexes, names and patterns`,
      unit: '',
      value: await each(db, logTables),
      against: { name: old, value: await each(oldDb, '^old_decisions') },
      note: `rows and indexes alone ${Math.round(await each(db, '^decisions'))}; rollups add ${Math.round(await each(db, '^decision_(counts|uses|agent_uses|subjects)'))}`,
    })
    for (const on of [db, oldDb]) await on.execute(sql`vacuum analyze`)
    await compareSearches(db, oldDb, size, report)
  }
  const dropMs = await timed(() => trimDecisions(db, new Date(timeOf(perDay))))
  report({ work: 'Drop the oldest day, with its rollups', unit: 'ms', value: dropMs })
  const lots = moveOldDecisions(oldDb)
  const moveMs = await sample(30, () => lots.next())
  report({ work: `Move the decisions of ${old}, without a pause`, unit: '/s', value: 1e6 / median(moveMs) })
}

/** The decision log in Postgres alone, at one size and at ten times that, whatever the number of routes. */
export const decisionStorage: Section = {
  name: 'decision-storage',
  async run(run) {
    const teardown = new Teardown()
    await teardown.guard(async () => {
      const dir = await mkdtemp(join(tmpdir(), 'toolplane-bench-'))
      teardown.add(() => rm(dir, { recursive: true, force: true, maxRetries: 3 }))
      const { url } = teardown.keep(await startPostgres({ dir }))
      async function open(DATABASE_URL: string) {
        const database = await openDatabase({ DATABASE_URL })
        teardown.add(() => database.close())
        await migrate(database)
        return database.db
      }
      const db = await open(url)
      await db.execute(sql`create database old`)
      await measure(db, await open(url.replace(/postgres$/, 'old')), run)
    })
    await teardown.stop()
  },
}
