import { sql } from 'drizzle-orm'
import { type Queries, rowsOf } from '../database.ts'
import { settleResults } from './call-results.ts'
import { dayOf } from './decision-rows.ts'
import { insertPacked, packDecisions, unpacked } from './decisions-pack.ts'
import { readOldDecisions } from './old-decisions.ts'

const rowsPerMove = 1000

/**
 * Moves the decisions that 0.1.0 stored, newest first, with their ids and positions. One statement moves each lot, so
 * it may stop anywhere. Yields how many it has moved after each.
 */
export async function* moveOldDecisions(db: Queries): AsyncGenerator<number> {
  // Without a bound, each lot would step over all that the earlier ones deleted.
  let newest = Number.MAX_SAFE_INTEGER
  for (let moved = 0; ; ) {
    const next = sql`id = any(array(
      select id from old_decisions where position <= ${newest} order by position desc limit ${rowsPerMove}))`
    const lot = (await readOldDecisions(db, next)).map(unpacked)
    if (lot.length === 0) break
    const settled = lot.flatMap(({ id, callMs }) => (callMs === undefined ? [] : id))
    await db.execute(sql`
      with head as (select from decision_head for update),
      ${insertPacked(sql`packed.position`, sql`from ${await packDecisions(db, lot)} left join head on true on conflict do nothing`)},
      results as (delete from call_results where id = any(${sql.param(settled)}::uuid[]))
      delete from old_decisions where id = any(${sql.param(lot.map(({ id }) => id))}::uuid[])`)
    const awaiting = lot.filter(({ outcome }) => outcome === 'no_result')
    await settleResults(
      db,
      awaiting.map(({ id }) => id),
      awaiting.map(({ time }) => dayOf(time)),
    )
    newest = Math.min(...lot.map(({ position }) => position))
    moved += lot.length
    yield moved
  }
  // Nothing adds to that table, so it is empty, and this gives its room back.
  const held = await rowsOf(
    db,
    sql`select 1 where pg_relation_size('decisions_by_position') > 16384 or pg_relation_size('old_decisions') > 0`,
  )
  if (held.length > 0)
    await db.execute(sql`do $$ begin set local lock_timeout = '100ms'; truncate old_decisions; end $$`)
}
