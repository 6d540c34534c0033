import { hash } from 'node:crypto'
import { type SQL, sql } from 'drizzle-orm'
import { type Queries, rowsOf } from '../database.ts'

/** The places in a pattern's `names`. Stored patterns rely on this order. */
export const patternFields = [
  'namespace',
  'route',
  'caller',
  'displayName',
  'groups',
  'agent',
  'toolset',
  'method',
  'tool',
  'prompt',
  'verdict',
  'reason',
  'outcome',
] as const

export type PatternField = (typeof patternFields)[number]

export interface Name {
  field: PatternField | 'bridge'
  text: string
}

type Days = Set<number>

// Callers choose tool names, and one that Postgres cannot hold must not keep its batch out of the log.
// JSON.stringify escapes both kinds: NUL, and half of a surrogate pair.
const storable = (json: string) =>
  json.replace(/\\\\|\\u0000|\\ud[89a-f]../g, (found) => (found.length === 2 ? found : '\ufffd'))

export const storableJson = (value: unknown): string => storable(JSON.stringify(value))

export const records = (rows: unknown[]): SQL => sql`jsonb_to_recordset(${storableJson(rows)}::text::jsonb)`

export const nameKey = ({ field, text }: Name): string =>
  hash('sha256', storableJson([field, text])).slice(0, 32)

/** For a query that has a pattern's `names`. */
export const textOf = (field: PatternField): SQL =>
  sql.raw(`(select text from decision_names where id = names[${patternFields.indexOf(field) + 1}])`)

const markedFields = ['route', 'caller', 'agent', 'tool'] as const

/** A decision's `marks`, and which of their bits these names settle. */
export function marksOf(ids: Partial<Record<PatternField, number>>): { marks: number; mask: number } {
  const pack = (byteOf: (id: number) => number) =>
    markedFields.reduce((packed, field) => (packed << 8) | (ids[field] ? byteOf(ids[field]) : 0), 0)
  return { marks: pack((id) => 1 + (id % 255)), mask: pack(() => 255) }
}

const multirange = (days: Days) => `{${[...days].map((day) => `[${day},${day}]`).join()}}`

/** So that what is in use for years does not gather years of days. */
const keptDays = sql`int4multirange(int4range((select min(day) from decision_days), null))`

/**
 * Gives the id of each name. Most are known and were seen that day, and those cost no write. Rows are
 * locked in one order, so that two loggers cannot deadlock.
 */
export async function storeNames(db: Queries, names: (Name & { days: Days })[]): Promise<number[]> {
  const given = new Map<string, Name & { key: string; days: Days }>()
  const keys = names.map((name) => {
    const key = nameKey(name)
    given.set(key, { ...name, key, days: new Set([...name.days, ...(given.get(key)?.days ?? [])]) })
    return key
  })
  const rows = await rowsOf<{ key: string; id: number }>(
    db,
    sql`with given as materialized (
          select *, (select id from decision_names known where known.key = name.key and known.days @> name.days) as id
          from ${records([...given.values()].map((name) => ({ ...name, days: multirange(name.days) })))}
            as name(key uuid, field text, text text, days int4multirange)
        ), written as (
          insert into decision_names (key, field, text, days)
          select key, field, text, days from given where id is null order by key
          on conflict (key) do update set days = decision_names.days * ${keptDays} + excluded.days
          returning key, id
        )
        select replace(key::text, '-', '') as key, id
        from (select key, id from given where id is not null union all select key, id from written) as stored`,
  )
  const ids = new Map(rows.map(({ key, id }) => [key, id]))
  return keys.map((key) => ids.get(key) as number)
}

/** The same for patterns. One that retention deletes meanwhile is stored again under its id. */
export async function storePatterns(
  db: Queries,
  patterns: { names: number[]; days: Days }[],
): Promise<number[]> {
  const given = patterns.map(({ names, days }, nth) => ({ nth, names, days: multirange(days) }))
  const [stored] = await rowsOf<{ ids: number[] }>(
    db,
    sql`with given as materialized (
          select pattern.*, known.days @> pattern.days as is_current,
                 coalesce(known.id, nextval('decision_patterns_id_seq'))::integer as id
          from ${records(given)} as pattern(nth integer, names integer[], days int4multirange)
          left join lateral (
            select id, days from decision_patterns
            where hash_array(names) = hash_array(pattern.names) and case when names = pattern.names then true end limit 1
          ) as known on true
        ), written as (
          insert into decision_patterns as known (id, names, days) overriding system value
          select id, names, range_agg(days) from given where is_current is not true group by id, names order by id
          on conflict (id) do update set days = known.days * ${keptDays} + excluded.days,
            -- Once the ids have gone round, a new one may be in use. The null fails the batch, which then takes others.
            names = case when known.names = excluded.names then known.names end
        )
        select array_agg(id order by nth) as ids from given`,
  )
  return stored?.ids ?? []
}
