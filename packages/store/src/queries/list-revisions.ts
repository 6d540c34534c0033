import { and, desc, lt, sql } from 'drizzle-orm'
import type { Queries } from '../database.ts'
import { revisions } from '../schema/history.ts'
import { textArray } from './read-past.ts'

export interface RevisionQuery {
  /** Only revisions that changed something in one of these. */
  namespaces?: string[]
  before?: number
  limit: number
}

/** Newest first. */
export function listRevisions(
  db: Queries,
  { namespaces, before = Number.MAX_SAFE_INTEGER, limit }: RevisionQuery,
) {
  const touching =
    namespaces &&
    sql`${revisions.number} = any(array(
      select revision from unnest(${textArray(namespaces)}) wanted(namespace), lateral (
        select distinct revision from changes where changes.namespace = wanted.namespace and revision < ${before}
        order by revision desc limit ${limit}
      ) part))`
  return db
    .select()
    .from(revisions)
    .where(and(lt(revisions.number, before), touching))
    .orderBy(desc(revisions.number))
    .limit(limit)
}
