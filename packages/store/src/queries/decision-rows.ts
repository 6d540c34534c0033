import type { Decision, DecisionSearch } from '@toolplane/api'
import { type SQL, sql } from 'drizzle-orm'
import { chunk } from 'es-toolkit'
import { type Queries, rowsOf } from '../database.ts'
import { type PatternField, patternFields } from './decision-names.ts'

export type StoredDecision = Decision & { position: number }

export interface SearchOptions extends Omit<DecisionSearch, 'namespace'> {
  namespaces: 'all' | string[]
  /** The last decision of the page before. */
  before?: Pick<Decision, 'time' | 'id'>
  limit: number
}

export const dayMs = 86_400_000
export const dayOf = (time: number): number => Math.floor(time / dayMs)
export const timeOfRow = sql.raw(`(day * ${dayMs}::int8 + ms)`)

/** A bridge's ids begin with the time by its clock, so this is only where to look first. */
export const dayOfId = (id: string): number => dayOf(Number.parseInt(id.replace('-', '').slice(0, 12), 16))

/** A query locks each day that it names, with its indexes, and Postgres has room for only so many locks. */
export const daysPerQuery = 32

export const intArray = (items: readonly number[]): SQL => sql`${sql.param(items)}::integer[]`

export const shown = ({ position: _, ...decision }: StoredDecision): Decision => decision

export const newestFirst = (one: Decision, other: Decision): number =>
  (one.time === other.time ? one.id < other.id : one.time < other.time) ? 1 : -1

/** Newest first. */
export const readDays = async (db: Queries): Promise<number[]> =>
  (await rowsOf<{ day: number }>(db, sql`select day from decision_days order by day desc`)).map(
    ({ day }) => day,
  )

interface Row extends Pick<StoredDecision, 'position' | 'id' | 'durationMs'> {
  time: number
  names: number[]
  bridge: number
  revision: number | null
  callMs: number | null
  traceId: string | null
  details: Pick<Decision, 'resource' | 'arguments' | 'breakGlass' | 'traceId'> | null
}

function toDecision(row: Row, texts: Record<number, string>): StoredDecision {
  const text = (field: PatternField) => texts[row.names[patternFields.indexOf(field)] ?? 0]
  return {
    position: row.position,
    id: row.id,
    time: new Date(row.time).toISOString(),
    caller: text('caller'),
    displayName: text('displayName'),
    agent: text('agent'),
    route: text('route'),
    method: text('method'),
    tool: text('tool'),
    allowed: text('verdict') === 'allowed',
    reason: text('reason') ?? '',
    groups: JSON.parse(text('groups') ?? '[]'),
    revision: row.revision ?? undefined,
    durationMs: row.durationMs,
    traceId: row.traceId?.replaceAll('-', ''),
    bridge: texts[row.bridge] ?? '',
    toolset: text('toolset'),
    prompt: text('prompt'),
    outcome: text('outcome') as Decision['outcome'],
    callMs: row.callMs ?? undefined,
    ...row.details,
  }
}

/** The rows of `decisions` that a query gives, in no order. Each name is sent once, however many have it. */
export async function readRows(db: Queries, query: SQL): Promise<StoredDecision[]> {
  const [answer] = await rowsOf<{ rows: Row[] | null; texts: Record<number, string> }>(
    db,
    sql`with named as (
          select position, id, ${timeOfRow} as time, bridge, revision, duration_ms as "durationMs", call_ms as "callMs",
                 trace_id as "traceId", details, (select names from decision_patterns where id = pattern) as names
          from (${query}) as found)
        select (select json_agg(named) from named where names is not null) as rows,
               (select json_object_agg(id, text) from decision_names
                where id = any(array(select distinct unnest(names || bridge) from named))) as texts`,
  )
  return answer?.rows?.map((row) => toDecision(row, answer.texts)) ?? []
}

export async function findRows(db: Queries, ids: string[], days: number[]): Promise<StoredDecision[]> {
  const found: StoredDecision[] = []
  for (const some of chunk(days, daysPerQuery)) {
    if (found.length >= ids.length) break
    const query = sql`select * from decisions where day = any(${intArray(some)}) and id = any(${sql.param(ids)}::uuid[])`
    found.push(...(await readRows(db, query)))
  }
  return found
}
