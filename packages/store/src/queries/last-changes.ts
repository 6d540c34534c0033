import type { ObjectRef } from '@toolplane/model'
import { sql } from 'drizzle-orm'
import { type Queries, rowsOf } from '../database.ts'
import type { ChangeRow } from './list-changes.ts'
import { textArray } from './read-past.ts'

export type LastChange = Omit<ChangeRow, 'position' | 'before' | 'after'>

/** The newest change of each object up to a revision, if it has any. It reads no bodies, and one index entry for each. */
export function lastChanges(db: Queries, refs: ObjectRef[], through: number): Promise<LastChange[]> {
  const column = (part: keyof ObjectRef) => textArray(refs.map((ref) => ref[part]))
  return rowsOf<LastChange>(
    db,
    sql`select wanted.*, revision::float8, (extract(epoch from time) * 1000)::float8 as time,
          coalesce(last.actor, revisions.actor) as actor, reason, namespaces
        from unnest(${column('kind')}, ${column('namespace')}, ${column('name')}) wanted(kind, namespace, name),
          lateral (
            select revision, actor from changes
            where (kind, namespace, name) = (wanted.kind, wanted.namespace, wanted.name) and revision <= ${through}
            order by revision desc limit 1
          ) last,
          -- The offset makes this a lookup by key, where the planner would rather scan.
          lateral (select * from revisions where number = last.revision offset 0) revisions`,
  )
}
