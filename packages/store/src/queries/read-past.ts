import type { ObjectRef, Stored, StoredKind, Wanted } from '@toolplane/model'
import { eq, type SQL, sql } from 'drizzle-orm'
import { type Queries, rowsOf } from '../database.ts'
import { mentions } from '../schema/history.ts'
import { type StoredChange, wholeChanges } from './whole-changes.ts'

export { revisionAt, timeOfRevision } from './revision-times.ts'

export const textArray = (items: readonly string[]): SQL => sql`${sql.param(items)}::text[]`

export const sameObject = sql`(changes.kind, changes.namespace, changes.name) = (wanted.kind, wanted.namespace, wanted.name)`

/** One step down the index of an object's changes, however long its history. */
const versionAt = (revision: number) => sql`lateral (
  select revision::float8, after, edits from changes
  where ${sameObject} and revision <= ${revision} order by changes.revision desc limit 1
) version`

const objectsOf = async (db: Queries, query: SQL): Promise<Stored[]> =>
  (await wholeChanges(db, await rowsOf<StoredChange>(db, query))).flatMap(({ after }) => after ?? [])

function identities({ terms = [], refs = [] }: Wanted): SQL {
  const [kinds, namespaces, names] = (['kind', 'namespace', 'name'] as const).map((part) =>
    textArray(refs.map((ref) => ref[part])),
  )
  return sql`(select kind, namespace, name from mentions where term = any(${textArray(terms)})
    union select * from unnest(${kinds}, ${namespaces}, ${names})) wanted`
}

/** The objects as they were at a revision. A term finds those that have ever had it, so some may lack it then. */
export const readObjectsAt = (db: Queries, revision: number, wanted: Wanted): Promise<Stored[]> =>
  objectsOf(db, sql`select * from ${identities(wanted)}, ${versionAt(revision)} where after is not null`)

export interface LaterVersion extends ObjectRef {
  revision: number
  /** Milliseconds since the epoch. */
  time: number
  after: Stored | null
}

/** What became of the objects after one revision, through another. */
export async function readVersions(db: Queries, after: number, through: number, wanted: Wanted) {
  const rows = await rowsOf<LaterVersion>(
    db,
    sql`select wanted.*, after, edits, revision::float8,
          (select (extract(epoch from time) * 1000)::float8 from revisions where number = revision) as time
        from ${identities(wanted)}, lateral (
          -- The offset keeps the planner from scanning every change of the period instead.
          select revision, after, edits from changes
          where ${sameObject} and revision > ${after} and revision <= ${through} offset 0
        ) version`,
  )
  return wholeChanges(db, rows)
}

export interface PastObjectQuery {
  kind: StoredKind
  /** Absent: all. */
  namespaces?: string[]
  after?: { namespace: string; name: string }
  limit?: number
}

/** As `listObjects`, at a revision. */
export function listObjectsAt(db: Queries, revision: number, query: PastObjectQuery): Promise<Stored[]> {
  const { kind, namespaces, after, limit = null } = query
  return objectsOf(
    db,
    sql`select kind, namespace, name, version.* from mentions wanted, ${versionAt(revision)}
        where term = ${kind} and kind = ${kind} and after is not null
          ${namespaces && sql`and namespace = any(${textArray(namespaces)})`}
          ${after && sql`and (namespace, name) > (${after.namespace}, ${after.name})`}
        order by namespace, name limit ${limit}`,
  )
}

/** Every object that has ever had a term. */
export const listMentions = (db: Queries, term: string) =>
  db
    .select({ namespace: mentions.namespace, name: mentions.name })
    .from(mentions)
    .where(eq(mentions.term, term))
