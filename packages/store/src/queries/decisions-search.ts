import type { Decision, DecisionSearch } from '@toolplane/api'
import { splitKey } from '@toolplane/model'
import { and, gte, lt, type SQL, type SQLWrapper, sql } from 'drizzle-orm'
import type { Queries } from '../database.ts'
import { decisions, hashed, namespaceOf } from '../schema/decisions.ts'
import { toDecision } from './decisions.ts'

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

/** Newest first. A tenant's page is merged from one short index scan for each of its namespaces. */
export async function searchDecisions(db: Queries, options: SearchOptions): Promise<Decision[]> {
  const { route, verdict, since, until, before, limit } = options
  let { namespaces } = options
  if (route !== undefined && namespaces !== 'all') {
    if (!namespaces.includes(splitKey(route).namespace)) return []
    namespaces = 'all'
  }
  const texts = (['caller', 'agent', 'route', 'tool', 'toolset'] as const).flatMap((field) =>
    options[field] === undefined ? [] : equals(decisions[field], sql`${options[field]}::text`),
  )
  const conditions = [
    ...texts,
    verdict && (verdict === 'allowed' ? sql`${allowed}` : sql`not ${allowed}`),
    since ? gte(time, new Date(since)) : undefined,
    until ? lt(time, new Date(until)) : undefined,
    before && sql`${time} <= ${before.time} and (${time} < ${before.time} or ${id} < ${before.id})`,
  ]
  // The order of nulls chooses between the index by time and those of the filters.
  const filtered = texts.length > 0 || verdict === 'refused' || namespaces !== 'all'
  const order = sql.raw(filtered ? 'desc' : 'desc nulls last')
  const newest = (namespace?: SQL) =>
    db
      .select()
      .from(decisions)
      .where(and(...conditions, namespace && equals(namespaceOf(decisions.route), namespace)))
      .orderBy(sql`${time} ${order}`, sql`${id} ${order}`)
      .limit(limit)

  if (namespaces === 'all') return (await newest()).map(toDecision)
  if (namespaces.length === 1) return (await newest(sql`${namespaces[0]}::text`)).map(toDecision)
  const each = newest(sql`visible.name`).as('found')
  const rows = await db
    .select()
    .from(sql`unnest(${sql.param(namespaces)}::text[]) as visible(name)`)
    .crossJoinLateral(each)
    .orderBy(sql`${each.time} desc`, sql`${each.id} desc`)
    .limit(limit)
  return rows.map(({ found }) => toDecision(found))
}
