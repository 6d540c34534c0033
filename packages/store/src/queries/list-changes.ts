import { keyOf, kindNames, kindsWhere, type Stored, type StoredKind, term } from '@toolplane/model'
import { and, sql } from 'drizzle-orm'
import { type Queries, rowsOf } from '../database.ts'
import { sameObject, textArray } from './read-past.ts'
import { wholeChanges } from './whole-changes.ts'

export interface ChangeQuery {
  /** Absent: all, and the cluster's objects too. */
  namespaces?: string[]
  route?: { namespace: string; name: string }
  /** Of a route: also the changes to these Teams, and to every Block. */
  teams?: string[]
  /** Only objects that have ever had one of these. */
  terms?: string[]
  kind?: StoredKind
  name?: string
  actor?: string
  /** Only revisions later than this one. */
  afterRevision: number
  before: [revision: number, position: number]
  limit: number
}

export interface ChangeRow {
  revision: number
  position: number
  time: number
  actor: string
  reason: string | null
  /** Those of the whole revision. */
  namespaces: string[]
  kind: StoredKind
  namespace: string
  name: string
  before: Stored | null
  after: Stored | null
}

/** Splits the question into parts that each have an index in revision order, so that no page sorts all of history. */
function partsOf({ namespaces, route, teams, terms, kind, name }: ChangeQuery) {
  const mentioning = (...wanted: string[]) => ({
    from: sql`(select distinct kind, namespace, name from mentions where term = any(${textArray(wanted)})
      ${name && sql`and name = ${name}`} ${namespaces && sql`and namespace = any(${textArray(namespaces)})`}) wanted`,
    on: sameObject,
  })
  if (route) {
    const from = sql`(select kind, namespace, name from mentions where term = ${term('route', keyOf(route))}
      ${teams && sql`or (term = 'Team' and name = any(${textArray(teams)}))`}) wanted`
    return { from, on: sameObject }
  }
  if (terms) return mentioning(...terms)
  if (name)
    return kind ? mentioning(kind) : mentioning(...kindNames, 'ToolCatalog', 'AccountLink', 'AccessRequest')
  if (!namespaces) return { from: sql`(select) wanted`, on: undefined }
  return {
    from: sql`unnest(${textArray(namespaces)}) wanted(namespace)`,
    on: sql`changes.namespace = wanted.namespace`,
  }
}

/** One walk along the cluster's changes, since Blocks are many and each changes seldom. */
const everyBlock = { from: sql`(select) wanted`, on: sql`changes.namespace = '' and changes.kind = 'Block'` }

/** Newest first. Bodies are read only for the rows that make the page. */
export async function listChanges(db: Queries, query: ChangeQuery): Promise<ChangeRow[]> {
  const { route, kind, name, actor, afterRevision, before, limit } = query
  const filter = and(
    sql`revision > ${afterRevision} and (revision, position) < (${before[0]}, ${before[1]})`,
    kind && sql`changes.kind = ${kind}`,
    name === undefined ? undefined : sql`changes.name = ${name}`,
    actor === undefined ? undefined : sql`actor = ${actor}`,
    // A grant may have been on another route at other times.
    route &&
      sql`(changes.kind <> all(${textArray(kindsWhere(({ onRoute }) => onRoute))})
        or ${route.name} in (before #>> '{spec,route}', after #>> '{spec,route}'))`,
  )
  const newest = sql`order by revision desc, position desc limit ${limit}`
  const parts = [partsOf(query), ...(query.teams ? [everyBlock] : [])].map(
    ({ from, on }) =>
      sql`select part.* from ${from}, lateral (select revision, position from changes where ${and(on, filter)} ${newest}) part`,
  )
  const rows = await rowsOf<ChangeRow>(
    db,
    sql`select page.revision::float8, page.position, (extract(epoch from time) * 1000)::float8 as time,
          coalesce(changes.actor, revisions.actor) as actor, reason, namespaces, kind, namespace, name, before, after, edits
        from (${sql.join(parts, sql` union all `)} ${newest}) page,
          -- The offsets make these lookups by key, where the planner would rather scan.
          lateral (select * from changes where (revision, position) = (page.revision, page.position) offset 0) changes,
          lateral (select * from revisions where number = page.revision offset 0) revisions
        order by page.revision desc, page.position desc`,
  )
  return wholeChanges(db, rows)
}
