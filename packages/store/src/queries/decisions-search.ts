import type { Decision, DecisionSearch } from '@toolplane/api'
import { limits, searchedArgument, searchedTexts, splitKey } from '@toolplane/model'
import { and, gte, lt, type SQL, type SQLWrapper, sql } from 'drizzle-orm'
import type { Queries } from '../database.ts'
import { callResults, decisions, hashed, namespaceOf } from '../schema/decisions.ts'
import { withOutcomes } from './decisions.ts'

export interface SearchOptions extends Omit<DecisionSearch, 'namespace'> {
  namespaces: 'all' | string[]
  /** The last decision of the page before. */
  before?: Pick<Decision, 'time' | 'id'>
  limit: number
}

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
export async function searchDecisions(db: Queries, options: SearchOptions): Promise<Decision[]> {
  const { route, method, argument, outcome, verdict, since, until, before, limit } = options
  let { namespaces } = options
  if (route !== undefined && namespaces !== 'all') {
    if (!namespaces.includes(splitKey(route).namespace)) return []
    namespaces = 'all'
  }
  const texts = searchedTexts(options).map(([field, text]) => equals(decisions[field], sql`${text}::text`))
  // No index has these, since they are most of the log.
  const ofTools = method === 'tools/call'
  const conditions = [
    ...texts,
    method && !ofTools ? sql`${decisions.method} <> 'tools/call'` : undefined,
    argument === undefined ? undefined : hasArgument(argument),
    outcome && hasOutcome(outcome),
    verdict && (verdict === 'allowed' ? sql`${allowed}` : sql`not ${allowed}`),
    since ? gte(time, new Date(since)) : undefined,
    until ? lt(time, new Date(until)) : undefined,
    before && sql`${time} <= ${before.time} and (${time} < ${before.time} or ${id} < ${before.id})`,
  ]
  // The order of nulls chooses between the index by time and those of the filters.
  const filtered = texts.length > Number(ofTools) || outcome || verdict === 'refused' || namespaces !== 'all'
  const order = sql.raw(filtered ? 'desc' : 'desc nulls last')
  const newest = (namespace?: SQL) =>
    db
      .select()
      .from(decisions)
      .where(and(...conditions, namespace && equals(namespaceOf(decisions.route), namespace)))
      .orderBy(sql`${time} ${order}`, sql`${id} ${order}`)
      .limit(limit)

  if (namespaces === 'all') return withOutcomes(db, await newest())
  if (namespaces.length === 1) return withOutcomes(db, await newest(sql`${namespaces[0]}::text`))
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

export type Search = Omit<SearchOptions, 'before' | 'limit'>

/** Page by page, so that a slow reader holds no connection to Postgres. */
export async function* everyMatch(db: Queries, search: Search): AsyncGenerator<Decision> {
  let before: Decision | undefined
  do {
    const page = await searchDecisions(db, { ...search, before, limit: limits.pageSize })
    yield* page
    before = page[limits.pageSize - 1]
  } while (before)
}
