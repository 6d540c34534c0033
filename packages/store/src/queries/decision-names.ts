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

const markedBits = Object.entries({ route: 8, caller: 8, tool: 8, agent: 6 }) as [PatternField, number][]

/** A decision's `marks`, and which of their bits these names settle. */
export function marksOf(idOf: (field: PatternField) => number | undefined, allowed?: boolean) {
  let [marks, mask] = allowed === undefined ? [0, 0] : [Number(allowed), 1]
  for (const [field, bits] of markedBits) {
    const [id, all] = [idOf(field), 2 ** bits - 1]
    marks = (marks << bits) | (id ? 1 + (id % all) : 0)
    mask = (mask << bits) | (id ? all : 0)
  }
  return { marks, mask }
}

const numbering = sql`concat(to_regclass('decision_names')::oid, ' ', extract(epoch from pg_postmaster_start_time()))`

/**
 * A restore or a failover takes ids back, and then gives them to other names. The condition that this gives fails its
 * statement if either has happened since, so that a batch is tried again and not put down to someone else.
 */
export async function whileIdsHold(db: Queries): Promise<SQL> {
  const [row] = await rowsOf<{ mark: string }>(db, sql`select ${numbering} as mark`)
  return sql`(select (case when ${numbering} = ${row?.mark} then 'true' else 'the database was replaced' end)::boolean)`
}

const only = (day: number) => sql`int4multirange(int4range(${day}, ${day + 1}))`

/** Without the days that are gone, or what is in use for years would gather years of them. */
const addedTo = (days: string) =>
  sql.raw(`${days} * int4multirange(int4range((select min(day) from decision_days), null)) + excluded.days`)

/**
 * Gives the id of each name, and notes that the day has it. Most are known and noted already, and cost no write. Rows
 * are locked in one order, so that two loggers cannot deadlock.
 */
export async function storeNames(db: Queries, day: number, names: Name[]): Promise<number[]> {
  const given = names.map((name) => ({ key: nameKey(name), ...name }))
  const [stored] = await rowsOf<{ ids: Record<string, number> }>(
    db,
    sql`with given as materialized (
          select *, (select id from decision_names known where known.key = name.key and days @> ${day}::integer) as id
          from ${records(given)} as name(key uuid, field text, text text)
        ), written as (
          insert into decision_names (key, field, text, days)
          select distinct on (key) key, field, text, ${only(day)} from given where id is null order by key
          on conflict (key) do update set days = ${addedTo('decision_names.days')}
          returning key, id
        )
        select json_object_agg(replace(key::text, '-', ''), id) as ids
        from (select key, id from given where id is not null union all select key, id from written) as stored`,
  )
  return given.map(({ key }) => stored?.ids[key] as number)
}

/** The same for patterns. One that retention deletes meanwhile is stored again under its id. */
export async function storePatterns(
  db: Queries,
  day: number,
  patterns: number[][],
  idsHold: SQL,
): Promise<number[]> {
  const [stored] = await rowsOf<{ ids: number[] }>(
    db,
    sql`with given as materialized (
          select nth, pattern.names, known.days @> ${day}::integer as is_noted,
                 coalesce(known.id, nextval('decision_patterns_id_seq'))::integer as id
          from (select nth, text::integer[] as names
                from string_to_table(${patterns.map((names) => `{${names}}`).join(' ')}, ' ') with ordinality as listed(text, nth)
                offset 0) as pattern
          left join lateral (
            select id, days from decision_patterns
            where hash_array(names) = hash_array(pattern.names) and case when names = pattern.names then true end limit 1
          ) as known on true
        ), written as (
          insert into decision_patterns as known (id, names, days) overriding system value
          select distinct on (id) id, names, ${only(day)} from given where is_noted is not true and ${idsHold} order by id
          on conflict (id) do update set days = ${addedTo('known.days')},
            -- Once the ids have gone round, a new one may be in use. The null fails the batch, which then takes others.
            names = case when known.names = excluded.names then known.names end
        )
        select json_agg(id order by nth) as ids from given`,
  )
  return stored?.ids ?? []
}
