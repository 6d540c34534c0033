import type { Decision } from '@toolplane/api'
import { eq, sql } from 'drizzle-orm'
import { type Queries, rowsOf } from '../database.ts'
import { decisions } from '../schema/decisions.ts'
import { textArray } from './read-past.ts'
import { current } from './rollup-sql.ts'

export const toDecision = (row: typeof decisions.$inferSelect): Decision => ({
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
})

/** `id` must be a UUID. */
export async function findDecision(db: Queries, id: string): Promise<Decision | undefined> {
  const [row] = await db.select().from(decisions).where(eq(decisions.id, id))
  return row && toDecision(row)
}

/** Those of the subjects that the log holds. It holds a group only from when a grant named it. */
export async function subjectsSeen(db: Queries, subjects: Iterable<string>): Promise<Set<string>> {
  const rows = await rowsOf<{ subject: string }>(
    db,
    sql`select subject from ${current.subjects} where subject = any(${textArray([...subjects])})`,
  )
  return new Set(rows.map((row) => row.subject))
}
