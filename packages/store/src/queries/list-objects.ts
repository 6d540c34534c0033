import type { Stored, StoredKind } from '@toolplane/model'
import { and, asc, eq, sql } from 'drizzle-orm'
import type { Queries } from '../database.ts'
import { objects } from '../schema/history.ts'

export interface ObjectQuery {
  kind: StoredKind
  namespace?: string
  after?: { namespace: string; name: string }
  limit: number
}

/** Pages by key, so a page costs the same anywhere and writes between pages repeat or skip nothing else. */
export async function listObjects(
  db: Queries,
  { kind, namespace, after, limit }: ObjectQuery,
): Promise<Stored[]> {
  const rows = await db
    .select({ body: objects.body })
    .from(objects)
    .where(
      and(
        eq(objects.kind, kind),
        namespace === undefined ? undefined : eq(objects.namespace, namespace),
        after && sql`(${objects.namespace}, ${objects.name}) > (${after.namespace}, ${after.name})`,
      ),
    )
    .orderBy(asc(objects.namespace), asc(objects.name))
    .limit(limit)
  return rows.map(({ body }) => body)
}
