import type { Decision, DecisionGap } from '@toolplane/api'
import { between, sql } from 'drizzle-orm'
import { type Queries, rowsOf } from '../database.ts'
import { decisionGaps, decisionHead, decisions } from '../schema/decisions.ts'
import { toDecision } from './decisions.ts'
import { toGap } from './decisions-coverage.ts'

export type LogEntry = { position: number } & ({ decision: Decision } | { gap: DecisionGap })

/** Everything up to this position is committed. */
export const readLogPosition = async (db: Queries): Promise<number> =>
  (await db.select().from(decisionHead))[0]?.position ?? 0

export async function readLogEntries(db: Queries, after: number, through: number): Promise<LogEntry[]> {
  const made = await db
    .select()
    .from(decisions)
    .where(between(decisions.position, after + 1, through))
  const gaps = await db
    .select()
    .from(decisionGaps)
    .where(between(decisionGaps.position, after + 1, through))
  return [
    ...made.map((row) => ({ position: row.position, decision: toDecision(row) })),
    ...gaps.map((row) => ({ position: row.position, gap: toGap(row) })),
  ].sort((one, other) => one.position - other.position)
}

/**
 * Up to `limit` entries in the order of storing, and the position to go on from. It passes over what retention has
 * taken. A `head` below `after` means that the database was restored from a backup.
 */
export async function readLogAfter(db: Queries, after: number, limit: number) {
  const head = await readLogPosition(db)
  const [next] = await rowsOf<{ position: number | null }>(
    db,
    sql`select least((select min(position) from decisions where position > ${after}),
                     (select min(position) from decision_gaps where position > ${after}))::float8 as position`,
  )
  const position = Math.min(head, (next?.position ?? head) + limit - 1)
  return { entries: await readLogEntries(db, after, position), position, head }
}
