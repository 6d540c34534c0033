import { inArray, sql } from 'drizzle-orm'
import { uniq } from 'es-toolkit'
import type { Queries } from '../database.ts'
import { callResults } from '../schema/decisions.ts'
import { dayOf, findRows, intArray } from './decision-rows.ts'
import { packDecisions, unpacked } from './decisions-pack.ts'

/**
 * Moves results into their decisions, where searches find them as they do any name. Call it after storing either,
 * so that whichever came second finds both.
 */
export async function settleResults(db: Queries, ids: string[], days: number[]): Promise<void> {
  if (ids.length === 0) return
  const waiting = await db.select().from(callResults).where(inArray(callResults.id, ids))
  const results = new Map(waiting.map(({ id, outcome, callMs }) => [id, { outcome, callMs }]))
  const found = (await findRows(db, [...results.keys()], uniq(days))).map(unpacked)
  if (found.length === 0) return
  const settled = found.flatMap((one) =>
    one.outcome === 'no_result' ? { ...one, ...results.get(one.id) } : [],
  )
  const isFound = sql`any(${sql.param(found.map(({ id }) => id))}::uuid[])`
  await db.execute(sql`
    with taken as (delete from call_results where id = ${isFound} returning id)
    update decisions set pattern = packed.pattern, call_ms = packed.call_ms from ${await packDecisions(db, settled)}
    where decisions.day = any(${intArray(uniq(found.map(({ time }) => dayOf(time))))}) and decisions.id = ${isFound}
      and decisions.id = packed.id and packed.id in (select id from taken)`)
}
