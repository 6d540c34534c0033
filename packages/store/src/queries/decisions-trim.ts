import { sql } from 'drizzle-orm'
import { type Queries, rowsOf } from '../database.ts'
import {
  decisionAgentUses,
  decisionCounts,
  decisionSubjects,
  decisionUses,
} from '../schema/decision-rollups.ts'
import {
  bridgeRuns,
  callResults,
  decisionGaps,
  decisionHead,
  decisionNames,
  decisionPatterns,
} from '../schema/decisions.ts'
import { oldDecisions } from '../schema/old-decisions.ts'
import { dropDay } from './decision-days.ts'
import { dayMs, dayOf, readDays } from './decision-rows.ts'
import { rollUpDecisions } from './decisions-roll-up.ts'

const rowsPerDelete = 5000
const ages = [
  oldDecisions.time,
  callResults.storedAt,
  decisionGaps.to,
  bridgeRuns.heardAt,
  decisionCounts.start,
  decisionUses.last,
  decisionAgentUses.last,
  decisionSubjects.hour,
]

/**
 * Deletes what is older than the day in which `time` falls. A day's decisions go as one table, unread.
 * The new reach is recorded first. Deletes are short and skip locked rows, so storing goes on.
 */
export async function trimDecisions(db: Queries, time: Date, signal?: AbortSignal): Promise<void> {
  const firstDay = dayOf(time.getTime())
  const cutoff = new Date(firstDay * dayMs)
  await db
    .insert(decisionHead)
    .values({ trimmedBefore: cutoff })
    .onConflictDoUpdate({
      target: decisionHead.only,
      set: { trimmedBefore: sql`greatest(${decisionHead.trimmedBefore}, excluded.trimmed_before)` },
    })
  // Or a rollup under way could put back what is deleted here.
  await rollUpDecisions(db, signal)
  for (const day of (await readDays(db)).reverse()) if (day < firstDay) await dropDay(db, day, signal)
  const expired = [
    ...ages.map((age) => ({ table: age.table, isOld: sql`${age} < ${cutoff.toISOString()}` })),
    ...[decisionPatterns, decisionNames].map((table) => ({ table, isOld: sql`upper(days) <= ${firstDay}` })),
  ]
  for (const { table, isOld } of expired) {
    const deleteSome = sql`
      delete from ${table} where ctid = any(array(
        select ctid from ${table} where ${isOld} limit ${rowsPerDelete} for update skip locked))
      returning 1`
    let more = true
    while (more && !signal?.aborted) more = (await rowsOf(db, deleteSome)).length === rowsPerDelete
  }
}
