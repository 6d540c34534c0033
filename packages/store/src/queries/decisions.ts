import type { Decision } from '@toolplane/api'
import { eq, inArray, sql } from 'drizzle-orm'
import { type Queries, rowsOf } from '../database.ts'
import { callResults, decisions } from '../schema/decisions.ts'
import { textArray } from './read-past.ts'
import { current } from './rollup-sql.ts'

type Row = typeof decisions.$inferSelect

export const toDecision = (row: Row): Decision => ({
  id: row.id,
  time: row.time.toISOString(),
  caller: row.caller ?? undefined,
  displayName: row.displayName ?? undefined,
  agent: row.agent ?? undefined,
  route: row.route ?? undefined,
  method: row.method ?? undefined,
  tool: row.tool ?? undefined,
  allowed: row.allowed,
  reason: row.reason,
  groups: row.groups,
  revision: row.revision ?? undefined,
  durationMs: row.durationMs,
  traceId: row.traceId ?? undefined,
  bridge: row.bridge,
  toolset: row.toolset ?? undefined,
  prompt: row.prompt ?? undefined,
  resource: row.resource ?? undefined,
  breakGlass: row.breakGlass ?? undefined,
  arguments: row.arguments ?? undefined,
})

/** With the outcomes of those calls whose routes log them. */
export async function withOutcomes(db: Queries, rows: Row[]): Promise<Decision[]> {
  const ids = rows.flatMap(({ id, awaitsResult }) => (awaitsResult ? id : []))
  const found = ids.length > 0 ? await db.select().from(callResults).where(inArray(callResults.id, ids)) : []
  const results = new Map(found.map((result) => [result.id, result]))
  return rows.map((row) => {
    if (!row.awaitsResult) return toDecision(row)
    const { outcome = 'no_result', callMs } = results.get(row.id) ?? {}
    return { ...toDecision(row), outcome, callMs }
  })
}

/** `id` must be a UUID. */
export async function findDecision(db: Queries, id: string): Promise<Decision | undefined> {
  return (await withOutcomes(db, await db.select().from(decisions).where(eq(decisions.id, id))))[0]
}

/** Those of the subjects that the log holds. It holds a group only from when a grant named it. */
export async function subjectsSeen(db: Queries, subjects: Iterable<string>): Promise<Set<string>> {
  const rows = await rowsOf<{ subject: string }>(
    db,
    sql`select subject from ${current.subjects} where subject = any(${textArray([...subjects])})`,
  )
  return new Set(rows.map((row) => row.subject))
}
