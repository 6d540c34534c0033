import type { DecisionBatch } from '@toolplane/model'
import { type SQL, sql } from 'drizzle-orm'
import type { Queries } from '../database.ts'
import { noteProgress, wasHeard } from './bridge-runs.ts'
import { settleResults } from './call-results.ts'
import { records } from './decision-names.ts'
import { dayOf, dayOfId, findRows, readDays } from './decision-rows.ts'
import { insertPacked, packDecisions, type Unpacked } from './decisions-pack.ts'

/** A batch may be delivered twice, and a wrong clock's times may then be corrected to another day. */
async function notYetStored(db: Queries, batch: DecisionBatch): Promise<Unpacked[]> {
  const { bridge, decisions } = batch
  const ids = decisions.map(({ id }) => id)
  const stored = (await wasHeard(db, batch)) ? await findRows(db, ids, await readDays(db)) : []
  const known = new Set(stored.map(({ id }) => id))
  const all = decisions.map((decision, index): Unpacked => {
    const outcome = decision.awaitsResult && 'no_result'
    return { bridge, position: index + 1, outcome, ...decision, time: Math.round(decision.time) }
  })
  return all.filter(({ id }) => !known.has(id))
}

function append(batch: DecisionBatch, packed: SQL, skipKnown: boolean): SQL {
  const { bridge, decisions, dropped } = batch
  const size = decisions.length + (dropped ? 1 : 0)
  const rest = sql`from head, ${packed}
    where head.old_through is null or (select true from old_decisions as earlier where earlier.id = packed.id) is null
    ${skipKnown ? sql`on conflict do nothing` : undefined}`
  return sql`
    with head as (
      insert into decision_head (position) values (${size})
      on conflict ("only") do update set position = decision_head.position + excluded.position
      returning position, position - ${size} as before, old_through
    ), ${insertPacked(sql`head.before + packed.position`, rest)} ${noteProgress(batch)}
    insert into decision_gaps (id, position, bridge, count, "from", "to")
    select id, head.position, ${bridge}, count, to_timestamp("from" / 1000), to_timestamp("to" / 1000)
    from head, ${records(dropped ? [dropped] : [])} as gap(id uuid, count bigint, "from" double precision, "to" double precision)
    on conflict (id) do nothing`
}

const uniqueViolation = '23505'

/** Each step is one statement, so that a replica that freezes holds no lock. */
export async function appendDecisions(db: Queries, batch: DecisionBatch): Promise<void> {
  const { decisions, results } = batch
  if (results) {
    await db.execute(sql`
      insert into call_results (id, outcome, call_ms)
      select * from ${records(results)} as result(id uuid, outcome result_outcome, "callMs" integer)
      on conflict (id) do nothing`)
    const [ids, today] = [results.map(({ id }) => id), dayOf(Date.now())]
    await settleResults(db, ids, [today, today - 1, ...ids.map(dayOfId)])
    if (decisions.length === 0) return
  }
  const packed = await packDecisions(db, await notYetStored(db, batch))
  // Looking for each id first would slow every batch, for the few that two replicas store at once.
  await db.execute(append(batch, packed, false)).catch((error) => {
    if (error.cause?.code !== uniqueViolation) throw error
    return db.execute(append(batch, packed, true))
  })
  const awaiting = decisions.filter(({ awaitsResult }) => awaitsResult)
  await settleResults(
    db,
    awaiting.map(({ id }) => id),
    awaiting.map(({ time }) => dayOf(Math.round(time))),
  )
}
