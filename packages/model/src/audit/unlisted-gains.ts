import { difference, uniq } from 'es-toolkit'
import type { Note } from '../api/access.ts'
import type { ToolFilter } from '../filter.ts'
import { isGlob, matchingCost } from '../glob.ts'
import { subjectsOf } from '../state/terms.ts'
import type { Reach } from './reach.ts'
import { type Asker, entriesOf, type Holding, idOf, type RouteAccess } from './route-access.ts'

const named = 5

const list = (items: string[]): string =>
  items.slice(0, named).join(', ') + (items.length > named ? ` and ${items.length - named} more` : '')

const isWhole = (holdings: Holding[] = []): boolean => holdings.some(({ entries }) => !entries)

/** A glob that matches another as text covers it, unless its `?` may have stood for that one's `*`. */
function newGlobs(before: RouteAccess, had: Holding[], has: Holding[]): string[] {
  const held = new Set(entriesOf(had))
  const covers = (wider: string, glob: string) =>
    held.has(wider) && !(wider.includes('?') && glob.includes('*'))
  if (isWhole(had)) return []
  return entriesOf(has).filter(
    (glob) => isGlob(glob) && !held.has(glob) && !before.matching(glob).some((wider) => covers(wider, glob)),
  )
}

function gainOf(before: RouteAccess, after: RouteAccess, asker: Asker): string | undefined {
  const [had, has] = [before.standing(asker), after.standing(asker)]
  if (!has) return undefined
  // Through an agent only its use can be news: the subject's grants and the agent's are each reported by themselves.
  if (has.agents && (had || !before.standing({ subject: asker.subject }))) return undefined
  if (isWhole(has.own) && isWhole(has.agents ?? has.own) && !isWhole(had?.own))
    return 'the whole route, with its prompts and resources'
  // Pins hide every tool that is not known.
  if (after.route?.pinTools) return undefined
  const narrowest = has.agents && !isWhole(has.agents) ? has.agents : has.own
  const globs = newGlobs(before, had?.own ?? [], narrowest)
  // Without a catalog globs are listed as gains, but for those that an older entry matches as text.
  const unlisted = after.catalog() ? globs : before.allowed(asker, globs)
  return unlisted.length > 0
    ? `any other tool that matches ${list(unlisted.map((glob) => `"${glob}"`))}`
    : undefined
}

const listsOf = ({ allow = [], deny = [] }: ToolFilter = {}) => ({ allow, deny })

function admitsMoreNames({ route: before }: RouteAccess, { route: after }: RouteAccess): boolean {
  if (!before || !after || after.pinTools) return false
  const [was, is] = [listsOf(before.filter), listsOf(after.filter)]
  const allowsMore =
    was.allow.length > 0 && (is.allow.length === 0 || difference(is.allow, was.allow).length > 0)
  return !!before.pinTools || allowsMore || difference(was.deny, is.deny).length > 0
}

function* askersOf(access: RouteAccess, reach: Reach): Generator<Asker> {
  const holders = access.holders()
  for (const subject of uniq([
    ...(reach.edited.has(access.key) ? holders : []),
    ...holders.flatMap((holder) => [...reach.moved.get(holder)]),
  ]))
    yield { subject }
  for (const holder of holders) {
    const agent = reach.agents.has(holder) ? idOf('agent', holder) : undefined
    if (agent === undefined) continue
    const grantees = [...access.moment.world.objects.grantsOfAgent(agent)].flatMap(subjectsOf)
    const forAll = reach.regranted.has(holder) || reach.moved.get(holder).has(holder)
    const users = forAll
      ? access.candidates(agent)
      : uniq(grantees.flatMap((one) => [...reach.moved.get(one)]))
    for (const subject of users) yield { subject, agent }
  }
}

/** What a change to one route opens beyond its known tools, which no list of tools can show. */
export function* unlistedGains(
  before: RouteAccess,
  after: RouteAccess,
  reach: Reach,
  afford: (comparisons: number) => boolean,
): Generator<Note> {
  const gainers = new Map<string, string[]>()
  // Each side's globs are matched against the other's at most once.
  if (!afford(matchingCost(before.granted(), after.granted().filter(isGlob)))) return
  const cost = 1 + after.granted().length + before.granted().length
  for (const asker of askersOf(after, reach)) {
    if (!afford(cost)) break
    const gain = gainOf(before, after, asker)
    const who = asker.agent === undefined ? asker.subject : `${asker.subject} through agent:${asker.agent}`
    if (gain && !gainers.get(gain)?.push(who)) gainers.set(gain, [who])
  }
  for (const [gain, who] of gainers)
    yield { code: 'unlisted-gain', message: `on ${after.key}, ${list(who)} will also have ${gain}` }
  if (after.holders().length > 0 && admitsMoreNames(before, after))
    yield {
      code: 'unlisted-gain',
      message: `${after.key} may expose more names than before, besides its known tools`,
    }
}
