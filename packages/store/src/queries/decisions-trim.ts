import { sql } from 'drizzle-orm'
import { type Queries, rowsOf } from '../database.ts'
import {
  decisionAgentUses,
  decisionCounts,
  decisionSubjects,
  decisionUses,
} from '../schema/decision-rollups.ts'
import { bridgeRuns, callResults, decisionGaps, decisionHead, decisions } from '../schema/decisions.ts'
import { rollUpDecisions } from './decisions-roll-up.ts'

const hourMs = 3_600_000
const rowsPerDelete = 5000
const ages = [
  decisions.time,
  callResults.storedAt,
  decisionGaps.to,
  bridgeRuns.heardAt,
  decisionCounts.start,
  decisionUses.last,
  decisionAgentUses.last,
  decisionSubjects.hour,
]

/**
 * Deletes what is older than the hour in which `time` falls, so that no count is left half true.
 * The new reach is recorded first. Deletes are short and skip locked rows, so storing goes on.
 */
export async function trimDecisions(db: Queries, time: Date, signal?: AbortSignal): Promise<void> {
  const cutoff = new Date(Math.floor(time.getTime() / hourMs) * hourMs)
  await db
    .insert(decisionHead)
    .values({ trimmedBefore: cutoff })
    .onConflictDoUpdate({
      target: decisionHead.only,
      set: { trimmedBefore: sql`greatest(${decisionHead.trimmedBefore}, excluded.trimmed_before)` },
    })
  // Or a rollup under way could put back what is deleted here.
  await rollUpDecisions(db, signal)
  for (const age of ages) {
    const deleteSome = sql`
      delete from ${age.table} where ctid = any(array(
        select ctid from ${age.table} where ${age} < ${cutoff.toISOString()} limit ${rowsPerDelete} for update skip locked))
      returning 1`
    let more = true
    while (more && !signal?.aborted) more = (await rowsOf(db, deleteSome)).length === rowsPerDelete
  }
}
