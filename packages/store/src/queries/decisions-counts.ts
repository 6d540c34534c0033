import { and, eq, gte, lt, sql } from 'drizzle-orm'
import type { Queries } from '../database.ts'
import { decisionCounts } from '../schema/decisions.ts'

export interface CountOptions {
  /** Routes or namespaces, to be added up. The empty one is every decision. */
  scopes: string[]
  stepSeconds: number
  from: Date
  to: Date
}

/** Verdicts from the rollup, by the start of their step in milliseconds. Empty steps are absent. */
export async function countDecisions(db: Queries, { scopes, stepSeconds, from, to }: CountOptions) {
  const { scope, seconds, start, allowed, refused } = decisionCounts
  const rows = await db
    .select({
      step: sql`date_bin(make_interval(secs => ${stepSeconds}), ${start}, 'epoch')`.mapWith(start),
      allowed: sql`sum(${allowed})`.mapWith(Number),
      refused: sql`sum(${refused})`.mapWith(Number),
    })
    .from(decisionCounts)
    .where(
      and(
        sql`${scope} = any(${sql.param(scopes)}::text[])`,
        eq(seconds, Math.min(stepSeconds, 3600)),
        gte(start, from),
        lt(start, to),
      ),
    )
    .groupBy(sql`1`)
  return new Map(rows.map(({ step, ...counts }) => [step.getTime(), counts]))
}
