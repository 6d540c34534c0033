import type { Stored } from '@toolplane/model'
import { sql } from 'drizzle-orm'
import { type Queries, rowsOf } from '../database.ts'

export interface Snapshot {
  revision: number
  revisionId: string
  objects: Stored[]
}

/** One statement sees one moment, so the objects are exactly those of the revision beside them. */
export async function readSnapshot(db: Queries): Promise<Snapshot> {
  const rows = await rowsOf<{ head: Omit<Snapshot, 'objects'> | null; body: Stored | null }>(
    db,
    sql`select jsonb_build_object('revision', revision, 'revisionId', revision_id) as head, null as body from head
        union all select null, body from objects`,
  )
  const head = rows.find((row) => row.head)?.head
  if (!head) throw new Error('the head table has lost its row')
  return { ...head, objects: rows.flatMap((row) => row.body ?? []) }
}
