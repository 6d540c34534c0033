import { sql } from 'drizzle-orm'
import { type Queries, rowsOf } from '../database.ts'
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
