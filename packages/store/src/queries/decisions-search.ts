import type { Decision } from '@toolplane/api'
import { limits, searchedArgument, searchedTexts, splitKey } from '@toolplane/model'
import { type SQL, sql } from 'drizzle-orm'
import { omit, uniqBy } from 'es-toolkit'
import { type Queries, rowsOf } from '../database.ts'
import { marksOf, type Name, nameKey } from './decision-names.ts'
import { dayOf, intArray, newestFirst, type SearchOptions, shown } from './decision-rows.ts'
import { type DayStreams, Page } from './decisions-page.ts'
import { oldThrough, searchOldDecisions } from './old-decisions.ts'

export type { SearchOptions }

/** A search in the log's own terms. */
interface Plan {
  /** The id of each name that a decision must have. */
  names: Partial<Record<Name['field'], number>>
  allowed?: boolean
  /** It must be in one of these. */
  namespaces?: number[]
  details?: SQL
  /** Those on which each name was seen, newest first. */
  days: number[]
  hasOld: boolean
}

async function planOf(db: Queries, options: SearchOptions, page: Page): Promise<Plan> {
  const { verdict, outcome, argument, namespaces } = options
  const { resource, ...texts } = Object.fromEntries(searchedTexts(options))
  const asked = [
    ...Object.entries({ ...texts, verdict, outcome }).filter(([, text]) => text !== undefined),
    ...(namespaces === 'all' ? [] : namespaces.map((text) => ['namespace', text])),
  ] as [Name['field'], string][]
  const keys = asked.map(([field, text]) => nameKey({ field, text }))
  const [found] = await rowsOf<{ ids: Record<string, number[]> | null; days: number[]; hasOld: boolean }>(
    db,
    sql`with asked as (
          select field, array_agg(id) as ids, range_agg(days) as days from decision_names
          where key = any(${sql.param(keys)}::uuid[]) group by field)
        select (select json_object_agg(field, ids) from asked) as ids,
               array(select day from decision_days where day between ${dayOf(page.from)} and ${dayOf(page.to)}
                       and not exists (select from asked where not days @> day) order by day desc) as days,
               ${oldThrough} is not null as "hasOld"`,
  )
  const ids = found?.ids ?? {}
  const details = { resource, arguments: argument && Object.fromEntries([searchedArgument(argument)]) }
  return {
    names: Object.fromEntries(
      Object.entries(omit(ids, ['namespace'])).map(([field, of]) => [field, of?.[0]]),
    ),
    allowed: verdict && verdict === 'allowed',
    namespaces: ids.namespace,
    details: resource || argument ? sql`details @> ${JSON.stringify(details)}::text::jsonb` : undefined,
    days: found && asked.every(([field]) => field in ids) ? found.days : [],
    hasOld: found?.hasOld ?? false,
  }
}

/** For a row of `decisions`. */
function fits({ names, allowed, namespaces, details = sql`true` }: Plan): SQL {
  const { mask, marks } = marksOf((field) => names[field], allowed)
  return sql`marks & ${mask} = ${marks} and ${details} ${namespaces && sql`and namespace = any(${intArray(namespaces)})`}
    and (select names from decision_patterns where id = pattern) @> ${intArray(Object.values(names))}`
}

const wholeDay = (day: number, { namespaces }: Plan): DayStreams => ({ day, keys: namespaces ?? [0] })

/** Rows to read for each that is wanted: at first, and once matches have come often enough. */
const rowsPerMatch = { first: 30, most: 300 }

/** Where matches are common, they have many patterns, and the newest rows hold a page of them. */
async function walkNewest(page: Page, plan: Plan): Promise<void> {
  const column = plan.namespaces?.length === 1 ? 'namespace' : undefined
  const pageSize = Math.max(page.wanted, 20)
  // The newest day may have only just begun.
  for (const day of plan.days.slice(0, 2)) {
    const stream = { day, keys: [plan.namespaces?.[0] ?? 0] }
    const walk = (rows: number) => page.walk(column, stream, rows * pageSize, fits(plan))
    const before = page.wanted
    if (await walk(rowsPerMatch.first)) continue
    const isCommon = (before - page.wanted) * rowsPerMatch.most >= rowsPerMatch.first * pageSize
    if (page.wanted === 0 || !isCommon || !(await walk(rowsPerMatch.most))) return
  }
}

/**
 * The patterns that match, by day, back to the day by which there must be `wanted` decisions. The cost follows the
 * number of such patterns, and not that of decisions. The subqueries keep the planner to the index.
 */
function matchingPatterns(db: Queries, { names, namespaces }: Plan, days: number[], wanted: number) {
  const [newest, oldest] = [days[0], days.at(-1)]
  return rowsOf<DayStreams & { cut: number | null }>(
    db,
    sql`with matching as (
          select id, days * int4multirange(int4range(${oldest}, ${newest}, '[]')) as days from decision_patterns
          where names @> (select ${intArray(Object.values(names))})
            ${namespaces && sql`and names && (select ${intArray(namespaces)})`}
        ), enough as (
          select upper(days - int4multirange(int4range(${newest}, null))) - 1 as day from matching
          order by 1 desc nulls last offset ${wanted - 1} limit 1
        )
        select seen.day, array_agg(id) as keys, (select day from enough) as cut
        from matching, unnest(days * int4multirange(int4range((select day from enough), null))) as span,
             generate_series(lower(span), upper(span) - 1) as seen(day)
        group by 1 order by 1 desc`,
  )
}

async function fill(db: Queries, page: Page, plan: Plan): Promise<void> {
  const { namespaces, details } = plan
  const daysLeft = () => plan.days.filter((day) => day <= dayOf(page.to))
  const wholeDays = () => daysLeft().map((day) => wholeDay(day, plan))
  const hasNames = Object.keys(plan.names).length > 0
  if (!hasNames && !details) return page.merge(namespaces && 'namespace', wholeDays())

  // One caller has few patterns, however busy.
  if (details || !plan.names.caller) await walkNewest(page, plan)
  if (details && !hasNames) return page.sift(wholeDays(), details, fits(plan))
  while (page.wanted > 0 && daysLeft().length > 0) {
    const streams = await matchingPatterns(db, plan, daysLeft(), page.wanted)
    await (details ? page.sift(streams, details, fits(plan)) : page.merge('pattern', streams))
    if (!streams[0]?.cut) return
  }
}

/** Newest first. */
export async function searchDecisions(db: Queries, asked: SearchOptions): Promise<Decision[]> {
  const { route, namespaces, limit } = asked
  const visible =
    route === undefined || namespaces === 'all' || namespaces.includes(splitKey(route).namespace)
  if (!visible || namespaces.length === 0) return []
  const options = route === undefined ? asked : { ...asked, namespaces: [splitKey(route).namespace] }
  const page = new Page(db, options)
  let plan = await planOf(db, options, page)
  const old = plan.hasOld ? await searchOldDecisions(db, route ? { ...asked, namespaces: 'all' } : asked) : []
  if (plan.hasOld) plan = await planOf(db, options, page)
  await fill(db, page, plan)
  return uniqBy([...page.found, ...old], ({ id }) => id)
    .sort(newestFirst)
    .slice(0, limit)
    .map(shown)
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
