import type { Decision } from '@toolplane/api'
import { sql } from 'drizzle-orm'
import { type Queries, rowsOf } from '../database.ts'
import { dayOfId, findRows, readDays, shown } from './decision-rows.ts'
import { readOldDecisions } from './old-decisions.ts'
import { textArray } from './read-past.ts'
import { current } from './rollup-sql.ts'

/** `id` must be a UUID. */
export async function findDecision(db: Queries, id: string): Promise<Decision | undefined> {
  const found =
    (await readOldDecisions(db, sql`id = ${id}`))[0] ??
    (await findRows(db, [id], [dayOfId(id)]))[0] ??
    (await findRows(db, [id], await readDays(db)))[0]
  return found && shown(found)
}

/** Those of the subjects that the log holds. It holds a group only from when a grant named it. */
export async function subjectsSeen(db: Queries, subjects: Iterable<string>): Promise<Set<string>> {
  const rows = await rowsOf<{ subject: string }>(
    db,
    sql`select subject from ${current.subjects} where subject = any(${textArray([...subjects])})`,
  )
  return new Set(rows.map((row) => row.subject))
}
