import { limits, parseSubject, type Subject } from '@toolplane/model'
import { sql } from 'drizzle-orm'
import { type Queries, rowsOf } from '../database.ts'
import { indexedGroups } from '../schema/decision-rollups.ts'
import { namespaceOf } from '../schema/decisions.ts'
import { displayNamesOf } from './decisions-display-names.ts'
import { textArray } from './read-past.ts'
import { current } from './rollup-sql.ts'

/** The callers who were last allowed something with this group in their token, and how many there are in all. */
export async function readSeenWith(
  db: Queries,
  group: Subject,
  namespaces: 'all' | string[],
  since = new Date(0),
) {
  const visible =
    namespaces === 'all' ? sql`true` : sql`${namespaceOf(sql`route`)} = any(${textArray(namespaces)})`
  const wanted = textArray([group.id])
  // A use's groups are plain names, of its caller's issuer.
  const rows = await rowsOf<{ caller: string; total: number }>(
    db,
    sql`select caller, (count(*) over ())::int as total from ${current.uses}
          where ${indexedGroups(sql`groups`)} @> ${indexedGroups(wanted)} and groups @> ${wanted}
            and last >= ${since.toISOString()} and ${visible}
            and coalesce(substring(caller from '^[a-z_]+@([^:]+)'), '') = ${group.issuer ?? ''}
          group by caller order by max(last) desc, caller limit ${limits.seenPerGroup}`,
  )
  const shownAs = await displayNamesOf(
    db,
    rows.map(({ caller }) => caller),
    namespaces,
  )
  const named = shownAs.flatMap(({ caller, name }) =>
    name && name !== parseSubject(caller)?.id ? [[caller, name] as const] : [],
  )
  return {
    subjects: rows.map(({ caller }) => caller).sort(),
    total: rows[0]?.total ?? 0,
    ...(named.length > 0 && { displayNames: Object.fromEntries(named) }),
  }
}
