import type { Revision } from '@toolplane/model'
import { sql } from 'drizzle-orm'
import { type Queries, rowsOf } from '../database.ts'
import { readRevisions } from './read-revisions.ts'

const revisionsPerRead = 100
const changesPerRead = 200

/** Revision 0, before the first, needs no id. */
export interface RevisionMark {
  number: number
  id?: string
}

/**
 * The next few revisions, up to `through`: as many as hold a few hundred changes, or one large one.
 * Nothing, if the history has no such mark, as after a restore from backup.
 */
export async function revisionsAfter(
  db: Queries,
  mark: RevisionMark,
  through: number,
): Promise<Revision[] | undefined> {
  const last = Math.max(mark.number, Math.min(through, mark.number + revisionsPerRead))
  const rows = await rowsOf<{ id: string; size: number }>(
    db,
    sql`
      select id, (select max(position) + 1 from changes where revision = number) as size
      from revisions where number between ${mark.number} and ${last} order by number`,
  )
  if (mark.number > 0) {
    const marked = rows.shift()
    if (!marked || (mark.id !== undefined && marked.id !== mark.id)) return undefined
  }
  let total = 0
  const fitting = rows.filter(({ size }, index) => {
    total += size
    return index === 0 || total <= changesPerRead
  })
  return fitting.length > 0 ? readRevisions(db, mark.number, fitting.length) : []
}
