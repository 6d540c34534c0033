import type { Revision } from '@toolplane/model'
import { asc, between, getTableColumns, gt, sql } from 'drizzle-orm'
import type { Queries } from '../database.ts'
import { changes, revisions } from '../schema/history.ts'
import { wholeChanges } from './whole-changes.ts'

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
  const parts = await db
    .select({ ...getTableColumns(changes), before: withBefore ? changes.before : sql<null>`null` })
    .from(changes)
    .where(between(changes.revision, after + 1, last.number))
    .orderBy(asc(changes.revision), asc(changes.position))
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
