import type { Decision } from '@toolplane/api'
import { type SQL, sql } from 'drizzle-orm'
import { uniq, zipObject } from 'es-toolkit'
import type { Queries } from '../database.ts'
import { addDays } from './decision-days.ts'
import {
  marksOf,
  type Name,
  type PatternField,
  patternFields,
  records,
  storeNames,
  storePatterns,
} from './decision-names.ts'
import { dayMs, dayOf, type StoredDecision } from './decision-rows.ts'

/** `time` is in milliseconds. */
export type Unpacked = Omit<StoredDecision, 'time'> & { time: number }

export const unpacked = (decision: StoredDecision): Unpacked => ({
  ...decision,
  time: Date.parse(decision.time),
})

function textOf(decision: Omit<Decision, 'time'>, field: PatternField): string | undefined {
  if (field === 'namespace') return decision.route?.split('/')[0]
  if (field === 'verdict') return decision.allowed ? 'allowed' : 'refused'
  if (field === 'groups')
    return JSON.stringify(decision.groups.map((group) => group.replaceAll('\0', '\ufffd').toWellFormed()))
  return decision[field]
}

/** Gathers distinct values, with the days of each. */
function gatherer<Value>() {
  const all = new Map<string, Value & { nth: number; days: Set<number> }>()
  function add(key: string, value: () => Value, days: Iterable<number>): number {
    const found = all.get(key) ?? { ...value(), nth: all.size, days: new Set<number>() }
    all.set(key, found)
    for (const day of days) found.days.add(day)
    return found.nth
  }
  return { add, all: () => [...all.values()] }
}

/** Stores what these decisions share, and gives them as rows of `decisions`, named `packed`. */
export async function packDecisions(db: Queries, decisions: Unpacked[]): Promise<SQL> {
  const [names, patterns] = [gatherer<Name>(), gatherer<{ texts: (string | undefined)[] }>()]
  const nameOf = (field: Name['field'], text: string | undefined, days: Iterable<number>) =>
    text === undefined ? -1 : names.add(`${field} ${text}`, () => ({ field, text }), days)
  const placed = decisions.map((decision) => {
    const time = Math.round(decision.time)
    const day = dayOf(time)
    const texts = patternFields.map((field) => textOf(decision, field))
    const pattern = patterns.add(JSON.stringify(texts), () => ({ texts }), [day])
    return {
      decision,
      day,
      ms: time - day * dayMs,
      pattern,
      bridge: nameOf('bridge', decision.bridge, [day]),
    }
  })
  const named = patterns.all().map(({ texts, days }) => ({
    names: patternFields.map((field, index) => nameOf(field, texts[index], days)),
    days,
  }))
  if (decisions.length === 0) return packed([])

  await addDays(db, uniq(placed.map(({ day }) => day)))
  const nameIds = await storeNames(db, names.all())
  const numbered = named.map(({ names, days }) => ({ names: names.map((nth) => nameIds[nth] ?? 0), days }))
  const patternIds = await storePatterns(db, numbered)
  const shared = numbered.map(({ names }, nth) => {
    const ids = zipObject([...patternFields], names)
    return { pattern: patternIds[nth], namespace: ids.namespace, marks: marksOf(ids).marks }
  })
  return packed(
    placed.map(({ decision, day, ms, pattern, bridge }) => {
      const { position, id, revision, durationMs, callMs, resource, breakGlass, traceId } = decision
      const isUuid = /^[0-9a-f]{32}$/.test(traceId ?? '')
      const details = {
        resource,
        arguments: decision.arguments,
        breakGlass,
        traceId: isUuid ? undefined : traceId,
      }
      return {
        position,
        id,
        trace_id: isUuid ? traceId : undefined,
        day,
        ms,
        ...shared[pattern],
        bridge: nameIds[bridge],
        revision,
        duration_ms: durationMs,
        call_ms: callMs,
        details: Object.values(details).some((value) => value !== undefined) ? details : undefined,
      }
    }),
  )
}

const packed = (rows: object[]) => sql`${records(rows)} as packed(
  position bigint, id uuid, trace_id uuid, day integer, ms integer, pattern integer, namespace integer, bridge integer,
  marks integer, revision integer, duration_ms real, call_ms integer, details jsonb)`

/** Two steps of a statement that holds the lock on `decision_head`. Rows that are stored already are passed over. */
export const insertPacked = (rows: SQL, position: SQL): SQL => sql`
  stored as (
    insert into decisions (position, id, trace_id, day, ms, pattern, namespace, bridge, marks, revision, duration_ms,
                           call_ms, details)
    select ${position}, packed.id, trace_id, day, ms, pattern, namespace, bridge, marks, revision, duration_ms, call_ms, details
    from ${rows} on conflict do nothing returning day, position
  ), reach as (
    update decision_days set first_position = least(first_position, first), last_position = greatest(last_position, last)
    from (select day, min(position) as first, max(position) as last from stored group by day) as added
    where added.day = decision_days.day
  )`
