import { desc, lt } from 'drizzle-orm'
import type { Queries } from '../database.ts'
import { revisions } from '../schema/history.ts'

/** Newest first. */
export const listRevisions = (db: Queries, { before, limit }: { before?: number; limit: number }) =>
  db
    .select()
    .from(revisions)
    .where(before === undefined ? undefined : lt(revisions.number, before))
    .orderBy(desc(revisions.number))
    .limit(limit)
