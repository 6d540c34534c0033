import { type SQL, sql } from 'drizzle-orm'
import { type Queries, rowsOf } from '../database.ts'
import { type Name, nameKey, textOf } from './decision-names.ts'

const named = (field: Name['field'], texts: string[]): SQL =>
  sql`decision_names where key = any(${sql.param(texts.map((text) => nameKey({ field, text })))}::uuid[])`

/** The callers that the log shows under these display names. */
export const callersShownAs = (db: Queries, names: string[]) =>
  rowsOf<{ caller: string; name: string }>(
    db,
    sql`select * from (
          select distinct ${textOf('caller')} as caller, ${textOf('displayName')} as name from decision_patterns
          where names && array(select id from ${named('displayName', names)})
        ) as shown where caller is not null`,
  )

/** The display name that each caller had on the last day that these namespaces saw them. */
export function displayNamesOf(db: Queries, callers: string[], namespaces: 'all' | string[]) {
  const visible =
    namespaces === 'all' ? sql`true` : sql`names && array(select id from ${named('namespace', namespaces)})`
  return rowsOf<{ caller: string; name: string | null }>(
    db,
    sql`select seen.text as caller, ${textOf('displayName')} as name
        from (select id, text from ${named('caller', callers)}) as seen, lateral (
          select names from decision_patterns where names @> array[seen.id] and ${visible}
          order by upper(days) desc, id desc limit 1) as newest`,
  )
}
