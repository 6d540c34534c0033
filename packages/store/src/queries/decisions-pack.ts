import { type SQL, sql } from 'drizzle-orm'
import { groupBy } from 'es-toolkit'
import type { Queries } from '../database.ts'
import { addDays } from './decision-days.ts'
import {
  marksOf,
  type Name,
  type PatternField,
  patternFields,
  storableJson,
  storeNames,
  storePatterns,
  whileIdsHold,
} from './decision-names.ts'
import { dayMs, dayOf, type StoredDecision } from './decision-rows.ts'

/** `time` is in whole milliseconds. */
export type Unpacked = Omit<StoredDecision, 'time'> & { time: number }

export const unpacked = (decision: StoredDecision): Unpacked => ({
  ...decision,
  time: Date.parse(decision.time),
})

function textOf(decision: Unpacked, field: Name['field']): string | undefined {
  if (field === 'namespace') return decision.route?.split('/', 1)[0]
  if (field === 'verdict') return decision.allowed ? 'allowed' : 'refused'
  if (field === 'groups') return storableJson(decision.groups)
  return decision[field]
}

/** Numbers the distinct texts of a field from 1 on, in a list that all fields share. */
function numberer(field: Name['field'], names: Name[]): (decision: Unpacked) => number {
  const numbers = new Map<string | undefined, number>([[undefined, 0]])
  return (decision) => {
    const text = textOf(decision, field)
    const known = numbers.get(text)
    if (known !== undefined) return known
    numbers.set(text, names.push({ field, text: text as string }))
    return names.length
  }
}

async function packDay(db: Queries, day: number, decisions: Unpacked[], idsHold: SQL) {
  const names: Name[] = []
  const numberers = patternFields.map((field) => numberer(field, names))
  const bridgeOf = numberer('bridge', names)
  const patterns = new Map<string, { numbers: number[]; id?: number }>()
  const placed = decisions.map((decision) => {
    const numbers = numberers.map((numberOf) => numberOf(decision))
    const key = numbers.join()
    const pattern = patterns.get(key) ?? { numbers }
    patterns.set(key, pattern)
    return { decision, pattern, bridge: bridgeOf(decision) }
  })

  const nameIds = [0, ...(await storeNames(db, day, names))]
  const named = [...patterns.values()].map(({ numbers }) => numbers.map((number) => nameIds[number] ?? 0))
  const ids = await storePatterns(db, day, named, idsHold)
  for (const [nth, pattern] of [...patterns.values()].entries()) pattern.id = ids[nth]
  return placed.map(({ decision, pattern, bridge }) => {
    const idOf = (field: PatternField) => nameIds[pattern.numbers[patternFields.indexOf(field)] ?? 0]
    const { marks } = marksOf(idOf, decision.allowed)
    return {
      decision,
      day,
      pattern: pattern.id,
      namespace: idOf('namespace'),
      bridge: nameIds[bridge],
      marks,
    }
  })
}

type Packed = Awaited<ReturnType<typeof packDay>>[number]

const isHex = (traceId = '') => /^[0-9a-f]{32}$/.test(traceId)

function detailsOf({ resource, arguments: logged, breakGlass, traceId }: Unpacked): string | undefined {
  const odd = isHex(traceId) ? undefined : traceId
  if ((resource ?? logged ?? breakGlass ?? odd) === undefined) return undefined
  return `"${storableJson({ resource, arguments: logged, breakGlass, traceId: odd }).replace(/["\\]/g, '\\$&')}"`
}

/** Each column of `decisions` with its type, and a row's value as an array's item. */
const columns: Record<string, [type: string, valueIn: (row: Packed) => string | number | undefined]> = {
  position: ['bigint', ({ decision }) => decision.position],
  id: ['uuid', ({ decision }) => decision.id],
  trace_id: ['uuid', ({ decision }) => (isHex(decision.traceId) ? decision.traceId : undefined)],
  day: ['integer', ({ day }) => day],
  ms: ['integer', ({ decision, day }) => decision.time - day * dayMs],
  pattern: ['integer', ({ pattern }) => pattern],
  namespace: ['integer', ({ namespace }) => namespace],
  bridge: ['integer', ({ bridge }) => bridge],
  marks: ['integer', ({ marks }) => marks],
  revision: ['integer', ({ decision }) => decision.revision],
  duration_ms: ['real', ({ decision }) => decision.durationMs],
  call_ms: ['integer', ({ decision }) => decision.callMs],
  details: ['jsonb', ({ decision }) => detailsOf(decision)],
}
const columnNames = Object.keys(columns)

/**
 * Stores what these decisions share, and gives them as rows of `decisions`, named `packed`. Postgres reads an array
 * for each column several times as fast as JSON.
 */
export async function packDecisions(db: Queries, decisions: Unpacked[]): Promise<SQL> {
  const byDay = Object.entries(groupBy(decisions, ({ time }) => dayOf(time)))
  const idsHold = byDay.length > 0 ? await whileIdsHold(db) : sql`true`
  if (byDay.length > 0)
    await addDays(
      db,
      byDay.map(([day]) => Number(day)),
    )
  let rows: Packed[] = []
  for (const [day, ofDay] of byDay) rows = rows.concat(await packDay(db, Number(day), ofDay, idsHold))
  const arrays = Object.values(columns).map(
    ([type, valueIn]) => sql`${`{${rows.map((row) => valueIn(row) ?? 'NULL')}}`}::text::${sql.raw(type)}[]`,
  )
  return sql`(select * from unnest(${sql.join(arrays, sql`, `)}) as given(${sql.raw(columnNames.join())})
              where ${idsHold}) as packed`
}

/** Two steps of a statement that holds the lock on `decision_head`. `rest` ends the insert. */
export const insertPacked = (position: SQL, rest: SQL): SQL => sql`
  stored as (
    insert into decisions (${sql.raw(columnNames.join())})
    select ${position}, ${sql.raw(
      columnNames
        .slice(1)
        .map((name) => `packed.${name}`)
        .join(),
    )}
    ${rest} returning day, position
  ), reach as (
    update decision_days set first_position = least(first_position, first), last_position = greatest(last_position, last)
    from (select day, min(position) as first, max(position) as last from stored group by day) as added
    where added.day = decision_days.day
  )`
