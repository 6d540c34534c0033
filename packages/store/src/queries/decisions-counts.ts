import { limits } from '@toolplane/model'
import { sql } from 'drizzle-orm'
import { type Queries, rowsOf } from '../database.ts'
import { everyMatch, type Search } from './decisions-search.ts'
import { textArray } from './read-past.ts'
import { current } from './rollup-sql.ts'

export interface CountOptions {
  /** Routes or namespaces, to be added up. The empty one is every decision. */
  scopes: string[]
  stepSeconds: number
  from: Date
  to: Date
}

/** Verdicts from the rollup, by the start of their step in milliseconds. Empty steps are absent. */
export async function countDecisions(db: Queries, { scopes, stepSeconds, from, to }: CountOptions) {
  const rows = await rowsOf<{ step: number; allowed: number; refused: number }>(
    db,
    sql`select date_part('epoch', date_bin(make_interval(secs => ${stepSeconds}), start, 'epoch')) * 1000 as step,
               sum(allowed)::float8 as allowed, sum(refused)::float8 as refused
        from ${current.counts}
        where scope = any(${textArray(scopes)}) and seconds = ${Math.min(stepSeconds, 3600)}
          and start >= to_timestamp(${from.getTime() / 1000}) and start < to_timestamp(${to.getTime() / 1000})
        group by 1`,
  )
  return new Map(rows.map(({ step, ...counts }) => [step, counts]))
}

type Verdicts = { allowed: number; refused: number }

/**
 * The same for a search, up to exactly `to`. The rollup has whole minutes of each place and verdict, so the rest is read from the log.
 * With `countedFrom`, there were too many to read, and only those from that time on are counted.
 */
export async function countMatches(db: Queries, search: Search, period: Omit<CountOptions, 'scopes'>) {
  const { namespaces, route, verdict, ...filter } = search
  const counts = new Map<number, Verdicts>()
  function add(time: number, more: Verdicts): void {
    const step = time - (time % (period.stepSeconds * 1000))
    const { allowed = 0, refused = 0 } = counts.get(step) ?? {}
    counts.set(step, {
      allowed: allowed + (verdict === 'refused' ? 0 : more.allowed),
      refused: refused + (verdict === 'allowed' ? 0 : more.refused),
    })
  }

  let { from } = period
  const isFiltered = Object.values(filter).some((value) => value !== undefined)
  const scopes = route ? [route] : namespaces === 'all' ? [''] : namespaces
  for (const stepSeconds of isFiltered ? [] : [period.stepSeconds, 60]) {
    const to = new Date(Number(period.to) - (Number(period.to) % (Math.min(stepSeconds, 3600) * 1000)))
    if (to <= from) continue
    for (const [step, found] of await countDecisions(db, { scopes, stepSeconds, from, to })) add(step, found)
    from = to
  }

  let read = 0
  const rest = { ...search, since: from.toISOString(), until: period.to.toISOString() }
  let last: string | undefined
  for await (const { time, allowed } of from < period.to ? everyMatch(db, rest) : []) {
    if (isFiltered && read++ >= limits.decisionsCounted && time !== last) return { counts, countedFrom: last }
    add(Date.parse(time), { allowed: Number(allowed), refused: Number(!allowed) })
    last = time
  }
  return { counts }
}
