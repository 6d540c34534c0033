import { sql } from 'drizzle-orm'
import { type Queries, rowsOf } from '../database.ts'
import { settleResults } from './call-results.ts'
import { dropWhenFree } from './decision-days.ts'
import { dayOf } from './decision-rows.ts'
import { insertPacked, packDecisions, unpacked } from './decisions-pack.ts'
import { oldThrough, readOldDecisions } from './old-decisions.ts'

const rowsPerMove = 1000

const newestLeft = sql`from old_decisions where time <= ${oldThrough}`

/**
 * Moves the decisions that 0.1.0 stored, newest first, with their ids and positions. One statement moves each lot, so
 * it may stop anywhere. Yields how many it has moved after each.
 */
export async function* moveOldDecisions(db: Queries): AsyncGenerator<number> {
  const next = sql`id = any(array(select id ${newestLeft} order by time desc nulls last limit ${rowsPerMove}))`
  for (let moved = 0; (await rowsOf(db, sql`select 1 where ${oldThrough} is not null`)).length > 0; ) {
    const lot = (await readOldDecisions(db, next)).map(unpacked)
    const inLot = sql`id = any(${sql.param(lot.map(({ id }) => id))}::uuid[])`
    const settled = lot.flatMap(({ id, callMs }) => (callMs === undefined ? [] : id))
    await db.execute(sql`
      with head as (
        update decision_head
        set old_through = (select time ${newestLeft} and not ${inLot} order by time desc nulls last limit 1) returning 1
      ), ${insertPacked(sql`packed.position`, sql`from head, ${await packDecisions(db, lot)} on conflict do nothing`)},
      results as (delete from call_results where id = any(${sql.param(settled)}::uuid[]))
      delete from old_decisions using head where ${inLot}`)
    const awaiting = lot.filter(({ outcome }) => outcome === 'no_result')
    await settleResults(
      db,
      awaiting.map(({ id }) => id),
      awaiting.map(({ time }) => dayOf(time)),
    )
    moved += lot.length
    yield moved
  }
}

/** Gives the emptied table's room back. The lock of the first look keeps a restore from filling it meanwhile. */
export const freeOldTable = (db: Queries, signal?: AbortSignal): Promise<void> =>
  dropWhenFree(
    db,
    `if (select old_through from decision_head) is null
        and (pg_relation_size('decisions_by_position') > 16384 or pg_relation_size('old_decisions') > 0) then
       truncate old_decisions;
     end if;`,
    signal,
  )
