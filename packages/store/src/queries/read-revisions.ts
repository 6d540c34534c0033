import type { Revision } from '@toolplane/model'
import { asc, gt, sql } from 'drizzle-orm'
import { type Queries, rowsOf } from '../database.ts'
import { changes, revisions } from '../schema/history.ts'
import { type StoredChange, wholeChanges } from './whole-changes.ts'

/** The revisions that follow `after`, in order, with their changes. History never changes, so two reads agree. */
export async function readRevisions(
  db: Queries,
  after: number,
  limit: number,
  { withBefore = true } = {},
): Promise<Revision[]> {
  const rows = await db
    .select()
    .from(revisions)
    .where(gt(revisions.number, after))
    .orderBy(asc(revisions.number))
    .limit(limit)
  const last = rows.at(-1)
  if (!last) return []
  const found = new Map<number, Revision>(
    rows.map(({ namespaces: _, ...row }) => [
      row.number,
      { ...row, reason: row.reason ?? undefined, traceparent: row.traceparent ?? undefined, changes: [] },
    ]),
  )
  // drizzle would map every row at once, which for a large apply holds the process up for 100 ms.
  const parts = await rowsOf<StoredChange & { actor: string | null }>(
    db,
    sql`select revision::float8, kind, namespace, name, actor, ${withBefore ? changes.before : sql`null`} as before, after, edits
        from ${changes} where revision > ${after} and revision <= ${last.number} order by changes.revision, position`,
  )
  for (const { revision, kind, namespace, name, actor, before, after } of await wholeChanges(db, parts)) {
    const change = {
      kind,
      namespace,
      name,
      actor: (actor !== found.get(revision)?.actor && actor) || undefined,
      before: before ?? undefined,
      after: after ?? undefined,
    }
    found.get(revision)?.changes.push(change)
  }
  return [...found.values()]
}
