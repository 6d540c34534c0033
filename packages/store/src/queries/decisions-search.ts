import type { Decision } from '@toolplane/api'
import { limits, searchedArgument, searchedTexts, splitKey } from '@toolplane/model'
import { type SQL, sql } from 'drizzle-orm'
import { omit, uniqBy } from 'es-toolkit'
import { type Queries, rowsOf } from '../database.ts'
import { marksOf, type Name, nameKey } from './decision-names.ts'
import { dayOf, intArray, newestFirst, type SearchOptions, shown } from './decision-rows.ts'
import { type DayStreams, Page } from './decisions-page.ts'
import { searchOldDecisions } from './old-decisions.ts'

export type { SearchOptions }

/** A search in the log's own terms. */
interface Plan {
  /** The id of each name that a decision must have. */
  names: Partial<Record<Name['field'], number>>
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
               (select min(position) from old_decisions) is not null as "hasOld"`,
  )
  const ids = found?.ids ?? {}
  const details = { resource, arguments: argument && Object.fromEntries([searchedArgument(argument)]) }
  return {
    names: Object.fromEntries(
      Object.entries(omit(ids, ['namespace'])).map(([field, of]) => [field, of?.[0]]),
    ),
    namespaces: ids.namespace,
    details: resource || argument ? sql`details @> ${JSON.stringify(details)}::text::jsonb` : undefined,
    days: found && asked.every(([field]) => field in ids) ? found.days : [],
    hasOld: found?.hasOld ?? false,
  }
}

/** For a row of `decisions`. */
function fits({ names, details = sql`true` }: Plan): SQL {
  const { mask, marks } = marksOf(names)
  return sql`marks & ${mask} = ${marks} and ${details}
    and (select names from decision_patterns where id = pattern) @> ${intArray(Object.values(names))}`
}

const wholeDay = (day: number, { namespaces }: Plan): DayStreams => ({ day, keys: namespaces ?? [0] })

/** Where matches are common, the newest rows hold a page of them. This reads on while that looks likely. */
async function walkNewest(page: Page, plan: Plan): Promise<void> {
  const column = plan.namespaces && 'namespace'
  // One caller has few patterns, so the other way is cheap.
  const rowsPerMatch = plan.names.caller ? 20 : 250
  let [budget, examined] = [Math.max(10 * page.wanted, 500), 0]
  // The newest day may have only just begun.
  for (const day of plan.days.slice(0, 2)) {
    while (page.wanted > 0 && dayOf(page.to) >= day) {
      const before = page.to
      examined += await page.walk(column, wholeDay(day, plan), budget, fits(plan))
      if (examined < budget) continue
      budget = Math.ceil((1.5 * page.wanted * examined) / page.found.length)
      if (page.to === before || budget > rowsPerMatch * (page.wanted + page.found.length)) return
      budget = Math.max(budget, 500)
    }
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

  await walkNewest(page, plan)
  const inPlace = namespaces ? sql`${fits(plan)} and namespace = any(${intArray(namespaces)})` : fits(plan)
  if (details && !hasNames) return page.sift(wholeDays(), details, inPlace)
  while (page.wanted > 0 && daysLeft().length > 0) {
    const streams = await matchingPatterns(db, plan, daysLeft(), page.wanted)
    await (details ? page.sift(streams, details, inPlace) : page.merge('pattern', streams))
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
