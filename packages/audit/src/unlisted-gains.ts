import type { ToolFilter } from '@toolplane/model'
import {
  approvalsOf,
  approvedOf,
  contentMatcher,
  describeScope,
  describeTools,
  entriesIn,
  isGlob,
  MultiMap,
  matchingCost,
  someOf,
} from '@toolplane/model'
import { difference } from 'es-toolkit'
import type { Sides } from './access-change.ts'
import { askersOf, describeAsker } from './askers.ts'
import { extensions } from './extensions.ts'
import { contentCover, coverTools, entriesOf, type Holding, isWhole, termsIn } from './holdings.ts'
import type { Afford, Reach } from './reach.ts'
import { type Asker, coversEntry, expand, idOf, type RouteAccess } from './route-access.ts'

function unlistedGlobs([before, after]: Sides, asker: Asker, had: Holding[], has: Holding[]): string[] {
  // Pins hide every tool that is not known.
  if (after.route?.pinTools || isWhole(had)) return []
  const covered = coversEntry(before, had)
  const globs = entriesOf(has).filter((entry) => isGlob(entry) && !covered(entry))
  if (after.catalog() ?? before.catalog()) return globs
  // Without a catalog a glob is listed as a gain, if it passes for a name that is newly allowed.
  return difference(globs, difference(after.allowed(asker, globs), before.allowed(asker, globs)))
}

/** Terms cover what the catalog holds, and that changes with no plan. */
function* unlistedTerms(
  { route }: RouteAccess,
  had: Holding[],
  has: Holding[],
  afford: Afford,
): Generator<string> {
  for (const terms of route?.pinTools ? [] : termsIn(has)) {
    if (terms.tools && afford(had.length) && !coverTools(had, terms))
      yield `${describeTools(terms)}${terms.tools.some(isGlob) ? ', whichever the server comes to offer' : ''}`
  }
}

/** Pins hide these today, but no later plan will show them: they have an approval, or the first catalog gets one unseen. */
function* unlistedPrompts(
  after: RouteAccess,
  had: Holding[],
  has: Holding[],
  afford: Afford,
): Generator<string> {
  const { route, moment } = after
  const entries = route?.pinTools ? entriesIn(termsIn(has), 'prompts') : []
  if (!route || entries.length === 0) return
  const approvals = approvalsOf(moment.world, route.key)
  const names = approvals
    ? difference([...approvedOf(moment.world, route, 'prompt').keys()], after.prompts())
    : entries
  const cost = matchingCost([...entries, ...entriesIn(termsIn(had), 'prompts')], names)
  if (!afford(cost + (approvals?.length ?? 0))) return
  const [was, is] = [contentCover(had, 'prompts'), contentMatcher({ own: termsIn(has) }, 'prompts')]
  const prompts = names.filter((name) => (!approvals || is(name)) && !was(name))
  if (prompts.length > 0) yield `${describeScope({ prompts })}, if the server comes to list them as approved`
}

function* gainsOf(sides: Sides, asker: Asker, afford: Afford): Generator<string> {
  const [before, after] = sides
  const [had, has] = [before.standing(asker), after.standing(asker)]
  if (!has) return
  // Through an agent only its use can be news: the subject's grants and the agent's are each reported by themselves.
  if (has.agents && (had || !before.standing({ subject: asker.subject }))) return
  if (had) yield* extensions(sides, had.own, has.own, afford)
  if (after.passes('other', asker, has) && !(had && before.passes('other', asker, had))) {
    yield 'the whole route, with its prompts and resources'
    return
  }
  const narrowest = has.agents && !isWhole(has.agents) ? has.agents : has.own
  const globs = unlistedGlobs(sides, asker, had?.own ?? [], narrowest)
  yield* unlistedTerms(after, had?.own ?? [], narrowest, afford)
  yield* unlistedPrompts(after, had?.own ?? [], narrowest, afford)
  if (globs.length > 0) yield `any other tool that matches ${someOf(globs.map((glob) => `"${glob}"`))}`
  else if (
    !had &&
    !has.agents &&
    idOf('agent', asker.subject) === undefined &&
    afford(after.tools().length + (after.route?.pinTools ? after.prompts().length : 0))
  ) {
    const hasTool = [entriesOf(has.own), after.tools()].some(
      (names) => after.allowed(asker, names).length > 0,
    )
    if (!hasTool && after.contentRows(asker).length === 0) yield 'the right to connect'
  }
}

const listsOf = ({ allow = [], deny = [] }: ToolFilter = {}) => ({ allow, deny })

export function admitsMoreNames({ route: before }: RouteAccess, { route: after }: RouteAccess): boolean {
  if (!before || !after || after.pinTools) return false
  const [was, is] = [listsOf(before.filter), listsOf(after.filter)]
  const allowsMore =
    was.allow.length > 0 && (is.allow.length === 0 || difference(is.allow, was.allow).length > 0)
  return !!before.pinTools || allowsMore || difference(was.deny, is.deny).length > 0
}

/** A team's gains are listed by member, which leaves out a member who has the tool today, but only for a while. */
function* keptThroughTeams(sides: Sides, afford: Afford): Generator<[gain: string, subject: string]> {
  const [before, after] = sides
  const holders = new Set(after.holders())
  if (![...holders].some((holder) => idOf('team', holder))) return
  for (const holder of before.holders()) {
    if (!before.holdings({ subject: holder }).some((one) => one.holder === holder && one.expiresAt)) continue
    for (const subject of expand(before.moment.world, holder).filter((one) => !holders.has(one))) {
      if (!afford(1)) return
      const [had, has] = sides.map((side) => side.standing({ subject })?.own)
      const teams = has?.filter((one) => one.holder !== holder && idOf('team', one.holder)) ?? []
      for (const gain of extensions(sides, had ?? [], teams, afford)) yield [gain, subject]
    }
  }
}

/** What a change to one route opens beyond its known tools, which no list of tools can show. It yields nothing where it may pause. */
export function* unlistedGains(sides: Sides, reach: Reach, afford: Afford): Generator<string | undefined> {
  const [before, after] = sides
  const gainers = new MultiMap<string>()
  // Each side's globs are matched against the other's at most once.
  if (!afford(matchingCost(before.granted(), after.granted().filter(isGlob)))) return
  const cost = 1 + after.granted().length + before.granted().length
  for (const asker of askersOf(after, reach)) {
    if (!afford(cost)) break
    for (const gain of gainsOf(sides, asker, afford)) gainers.add(gain, describeAsker(asker))
    yield
  }
  if (reach.edited.has(after.key))
    for (const [gain, who] of keptThroughTeams(sides, afford)) gainers.add(gain, who)
  for (const gain of gainers.keys())
    yield `on ${after.key}, ${someOf([...gainers.get(gain)])} will also have ${gain}`
  if (after.holders().length > 0 && admitsMoreNames(before, after))
    yield `${after.key} may expose more names than before, besides its known tools`
}
