import { describeRef, type ObjectRef, refOf, type Stored } from '@toolplane/model'
import { inSteps } from '@toolplane/service-kit/in-steps'
import { sql } from 'drizzle-orm'
import { groupBy, mapValues, maxBy } from 'es-toolkit'
import { type Queries, rowsOf } from '../database.ts'
import { redo, undo } from '../list-edits.ts'
import type { ListEdits } from '../schema/history.ts'

/** A row of `changes`. */
export interface StoredChange extends ObjectRef {
  revision: number
  before?: Stored | null
  after: Stored | null
  edits?: ListEdits | null
}

type Edited = StoredChange & { after: Stored; edits: ListEdits }

type Lists = Record<string, unknown[]>

/** The mark keeps it from passing for the object itself. A trigger refuses a change that was made from such a version. */
export function abridge(object: Stored, fields: string[]): Stored {
  const emptied: Record<string, unknown> = Object.fromEntries(fields.map((field) => [field, []]))
  emptied.abridged = true
  return { ...object, spec: { ...object.spec, ...emptied } } as Stored
}

export const isAbridged = (object?: Stored): boolean => !!object?.spec && 'abridged' in object.spec

function withLists(object: Stored, lists: Lists): Stored {
  const { abridged: _, ...spec } = { ...object.spec, ...lists } as Record<string, unknown>
  return { ...object, spec } as Stored
}

interface Chain {
  whole: Lists
  links: { revision: number; lists: ListEdits['lists'] }[]
}

/** For each change: its base's spec, and the edits from there through its own. */
function readChains(db: Queries, newest: Edited[]): Promise<Chain[]> {
  const given = newest.map((row, index) => ({
    index,
    ...refOf(row),
    base: row.edits.base,
    last: row.revision,
  }))
  const ofObject = sql`changes where (kind, namespace, name) = (chain.kind, chain.namespace, chain.name)`
  return rowsOf<Chain>(
    db,
    sql`select (select after -> 'spec' from ${ofObject} and revision = base) as whole,
          (select coalesce(json_agg(json_build_object('revision', revision, 'lists', edits -> 'lists') order by revision), '[]')
           from ${ofObject} and revision > base and revision <= last) as links
        from jsonb_to_recordset(${JSON.stringify(given)}::text::jsonb)
          as chain(index integer, kind text, namespace text, name text, base bigint, last bigint)
        order by index`,
  )
}

function* fillIn(groups: Edited[][], chains: Chain[]): Generator<void, void> {
  for (const [index, { whole, links }] of chains.entries()) {
    const rows = groupBy(groups[index] ?? [], ({ revision }) => revision)
    let lists = whole
    for (const link of [{ revision: groups[index]?.[0]?.edits.base ?? 0, lists: undefined }, ...links]) {
      if (link.lists) lists = mapValues(link.lists, (splices, field) => redo(lists[field] ?? [], splices))
      for (const row of rows[link.revision] ?? []) {
        if (link.lists) row.after = withLists(row.after, lists)
        row.before &&= withLists(
          row.before,
          mapValues(row.edits.lists, (splices, field) => undo(lists[field] ?? [], splices)),
        )
      }
      yield
    }
  }
}

/** Puts the long lists back into rows that have their `edits` selected. It asks Postgres only if one has any. */
export async function wholeChanges<Row extends StoredChange>(db: Queries, rows: Row[]): Promise<Row[]> {
  const edited = rows.filter((row) => row.edits) as Edited[]
  if (edited.length === 0) return rows
  const groups = Object.values(groupBy(edited, (row) => `${row.edits.base} ${describeRef(row)}`))
  const newest = groups.flatMap((group) => maxBy(group, ({ revision }) => revision) ?? [])
  await inSteps(fillIn(groups, await readChains(db, newest)))
  return rows
}
