import type { Decision, DecisionGap } from '@toolplane/api'
import { between, sql } from 'drizzle-orm'
import { uniqBy } from 'es-toolkit'
import { type Queries, rowsOf } from '../database.ts'
import { decisionGaps, decisionHead } from '../schema/decisions.ts'
import { readRows } from './decision-rows.ts'
import { toGap } from './decisions-coverage.ts'
import { oldThrough, readOldDecisions } from './old-decisions.ts'

export type LogEntry = { position: number } & ({ decision: Decision } | { gap: DecisionGap })

/** Everything up to this position is committed. */
export const readLogPosition = async (db: Queries): Promise<number> =>
  (await db.select().from(decisionHead))[0]?.position ?? 0

export async function readLogEntries(db: Queries, after: number, through: number): Promise<LogEntry[]> {
  const old = await readOldDecisions(db, sql`position > ${after} and position <= ${through}`)
  const made = [...old, ...(await readRows(db, sql`select * from decisions_between(${after}, ${through})`))]
  const gaps = await db
    .select()
    .from(decisionGaps)
    .where(between(decisionGaps.position, after + 1, through))
  return [
    // Only some would have an outcome yet.
    ...uniqBy(made, ({ id }) => id).map(({ position, outcome: _, callMs: __, ...decision }) => ({
      position,
      decision,
    })),
    ...gaps.map((row) => ({ position: row.position, gap: toGap(row) })),
  ].sort((one, other) => one.position - other.position)
}

/** The position to read on from, past what retention has taken. Ask only once `head` is known to be committed. */
export async function skipTrimmed(db: Queries, after: number, head: number): Promise<number> {
  const [next] = await rowsOf<{ position: number | null }>(
    db,
    sql`select least((select min(greatest(first_position, ${after + 1})) from decision_days where last_position > ${after}),
                     (select min(position) from old_decisions where position > ${after} and ${oldThrough} is not null),
                     (select min(position) from decision_gaps where position > ${after}))::float8 - 1 as position`,
  )
  return Math.min(head, next?.position ?? head)
}

/**
 * Up to `limit` entries in the order of storing, and the position to go on from. It passes over what retention has
 * taken. A `head` below `after` means that the database was restored from a backup.
 */
export async function readLogAfter(db: Queries, after: number, limit: number) {
  const head = await readLogPosition(db)
  const position = Math.min(head, (await skipTrimmed(db, after, head)) + limit)
  return { entries: await readLogEntries(db, after, position), position, head }
}
