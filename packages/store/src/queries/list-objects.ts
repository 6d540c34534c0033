import type { Stored, StoredKind } from '@toolplane/model'
import { and, asc, eq, inArray, sql } from 'drizzle-orm'
import type { Queries } from '../database.ts'
import { objects } from '../schema/history.ts'

export interface ObjectQuery {
  kind: StoredKind
  /** Absent: all. */
  namespaces?: string[]
  after?: { namespace: string; name: string }
  limit: number
}

/** Pages by key, so a page costs the same anywhere and writes between pages repeat or skip nothing else. */
export async function listObjects(
  db: Queries,
  { kind, namespaces, after, limit }: ObjectQuery,
): Promise<Stored[]> {
  const rows = await db
    .select({ body: objects.body })
    .from(objects)
    .where(
      and(
        eq(objects.kind, kind),
        namespaces && inArray(objects.namespace, namespaces),
        after && sql`(${objects.namespace}, ${objects.name}) > (${after.namespace}, ${after.name})`,
      ),
    )
    .orderBy(asc(objects.namespace), asc(objects.name))
    .limit(limit)
  return rows.map(({ body }) => body)
}
