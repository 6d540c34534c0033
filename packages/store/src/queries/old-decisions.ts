// Read these before `decisions`. One that is moved in between is then found twice, rather than not at all.
import { searchedArgument, searchedTexts } from '@toolplane/model'
import { and, gte, inArray, lt, type SQL, type SQLWrapper, sql } from 'drizzle-orm'
import type { Queries } from '../database.ts'
import { callResults, namespaceOf } from '../schema/decisions.ts'
import { oldDecisions as decisions, hashed } from '../schema/old-decisions.ts'
import type { SearchOptions, StoredDecision } from './decision-rows.ts'

export const oldThrough = sql`(select old_through from decision_head)`

type Row = typeof decisions.$inferSelect

const toDecision = (row: Row): StoredDecision => ({
  position: row.position,
  id: row.id,
  time: row.time.toISOString(),
  caller: row.caller ?? undefined,
  displayName: row.displayName ?? undefined,
  agent: row.agent ?? undefined,
  route: row.route ?? undefined,
  method: row.method ?? undefined,
  tool: row.tool ?? undefined,
  allowed: row.allowed,
  reason: row.reason,
  groups: row.groups,
  revision: row.revision ?? undefined,
  durationMs: row.durationMs,
  traceId: row.traceId ?? undefined,
  bridge: row.bridge,
  toolset: row.toolset ?? undefined,
  prompt: row.prompt ?? undefined,
  resource: row.resource ?? undefined,
  breakGlass: row.breakGlass ?? undefined,
  arguments: row.arguments ?? undefined,
})

/** With the outcomes of those calls whose routes log them. */
async function withOutcomes(db: Queries, rows: Row[]): Promise<StoredDecision[]> {
  const ids = rows.flatMap(({ id, awaitsResult }) => (awaitsResult ? id : []))
  const found = ids.length > 0 ? await db.select().from(callResults).where(inArray(callResults.id, ids)) : []
  const results = new Map(found.map((result) => [result.id, result]))
  return rows.map((row) => {
    if (!row.awaitsResult) return toDecision(row)
    const { outcome = 'no_result', callMs } = results.get(row.id) ?? {}
    return { ...toDecision(row), outcome, callMs }
  })
}

export const readOldDecisions = async (db: Queries, condition: SQL): Promise<StoredDecision[]> =>
  withOutcomes(db, await db.select().from(decisions).where(condition))

const { id, time, allowed } = decisions

/** The index finds the hash. The `case` checks the text unseen by the planner, which would count the filter twice. */
const equals = (column: SQLWrapper, value: SQL) =>
  sql`${hashed(column)} = ${hashed(value)} and case when ${column} = ${value} then true else false end`

function hasOutcome(outcome: NonNullable<SearchOptions['outcome']>): SQL {
  const result = sql`select from ${callResults} result where result.id = ${decisions}.id`
  if (outcome === 'no_result') return sql`${decisions.awaitsResult} and not exists (${result})`
  return sql`${decisions.awaitsResult} and exists (${result} and result.outcome = ${outcome})`
}

const hasArgument = (search: string): SQL =>
  sql`${decisions.arguments} @> ${JSON.stringify(Object.fromEntries([searchedArgument(search)]))}::text::jsonb`

/** Newest first. A tenant's page is merged from one short index scan for each of its namespaces. */
export async function searchOldDecisions(db: Queries, options: SearchOptions): Promise<StoredDecision[]> {
  const { argument, outcome, verdict, since, until, before, limit } = options
  const { namespaces } = options
  const texts = searchedTexts(options).map(([field, text]) => equals(decisions[field], sql`${text}::text`))
  const conditions = [
    ...texts,
    sql`${time} <= ${oldThrough}`,
    argument === undefined ? undefined : hasArgument(argument),
    outcome && hasOutcome(outcome),
    verdict && (verdict === 'allowed' ? sql`${allowed}` : sql`not ${allowed}`),
    since ? gte(time, new Date(since)) : undefined,
    until ? lt(time, new Date(until)) : undefined,
    before && sql`${time} <= ${before.time} and (${time} < ${before.time} or ${id} < ${before.id})`,
  ]
  // The order of nulls chooses between the index by time and those of the filters.
  const filtered =
    options.caller ||
    options.agent ||
    options.route ||
    options.tool ||
    verdict === 'refused' ||
    namespaces !== 'all'
  const order = sql.raw(filtered ? 'desc' : 'desc nulls last')
  const newest = (namespace?: SQL) =>
    db
      .select()
      .from(decisions)
      .where(and(...conditions, namespace && equals(namespaceOf(decisions.route), namespace)))
      .orderBy(sql`${time} ${order}`, sql`${id} ${order}`)
      .limit(limit)

  if (namespaces === 'all') return withOutcomes(db, await newest())
  const each = newest(sql`visible.name`).as('found')
  const rows = await db
    .select()
    .from(sql`unnest(${sql.param(namespaces)}::text[]) as visible(name)`)
    .crossJoinLateral(each)
    .orderBy(sql`${each.time} desc`, sql`${each.id} desc`)
    .limit(limit)
  return withOutcomes(
    db,
    rows.map(({ found }) => found),
  )
}
