import type { AccessItem, PlanResult } from '@toolplane/api'
import type { Effect, World } from '@toolplane/model'
import {
  atOnce,
  entriesIn,
  limits,
  matchingCost,
  type Steps,
  subjectsOf,
  unmatchedEntries,
} from '@toolplane/model'
import { differenceBy, memoize, sumBy, union, uniq } from 'es-toolkit'
import { beyond, type Possession, type Standing } from './differences.ts'
import { type Held, termsIn } from './holdings.ts'
import { type Reach, reachOf } from './reach.ts'
import { type Asker, expand, idOf, RouteAccess } from './route-access.ts'
import { changedClients, mayUseClient } from './token-gains.ts'
import { type Ways, waysInSteps } from './ways.ts'

export type Sides = [before: RouteAccess, after: RouteAccess]

/** One subject's gains and losses on one route. */
interface Comparison extends Asker {
  client?: string
  gained: Possession[]
  lost: Possession[]
}

/** Both sides are asked about the same names, or a catalog that becomes unknown would look like a loss. */
const comparedTools = ([before, after]: Sides): string[] =>
  uniq(after.catalog() ?? before.catalog() ?? [...before.patterns(), ...after.patterns()]).sort()

/** Pins decide prompt by prompt. Without them, the granted names and globs say it all. */
const comparedPrompts = (sides: Sides): string[] =>
  sides.some(({ route }) => route?.pinTools) ? uniq(sides.flatMap((side) => side.prompts())).sort() : []

/** Each of an asker's terms may be compared with each, for every tool, and each name of a prompt or a resource is a row. */
function termsCost({ own, agents = [] }: Held, tools: string[]): number {
  const held = termsIn([...own, ...agents])
  const named = sumBy(held, ({ prompts = [], resources = [] }) => prompts.length + resources.length)
  return held.length * (held.length + tools.length + named)
}

function promptsCost({ own, agents = [] }: Held, prompts: string[]): number {
  const held = [...own, ...agents]
  return held.length * prompts.length + matchingCost(entriesIn(termsIn(held), 'prompts'), prompts)
}

class OutOfComparisons extends Error {}

function* compare(sides: Sides, reach: Reach, spend: (comparisons: number) => void): Generator<Comparison> {
  const [before, after] = sides
  const [tools, prompts] = [comparedTools(sides), comparedPrompts(sides)]
  for (const side of sides) spend(matchingCost(side.patterns(), tools))
  // An entry that matches no known tool opens names all the same, so it stands for them.
  const others = uniq(sides.flatMap((side) => unmatchedEntries(side.granted(), tools, side.matching))).sort()
  /** A client's tokens may be another agent's afterwards, or none's. */
  function both(asker: Asker, earlier = asker) {
    spend(others.length)
    const isHeld = (entry: string) => before.holdsEntry(earlier, entry) || after.holdsEntry(asker, entry)
    const names = tools.concat(others.filter(isHeld))
    const standingOf = (access: RouteAccess, who: Asker): Standing => {
      spend(1 + names.length * Math.max(access.holdings(who).length, 1))
      const held = access.standing(who)
      if (held && access.hasTerms) spend(termsCost(held, names))
      const standing = { access, held, tools: access.allowed(who, names), prompts: [] }
      if (!held || prompts.length === 0) return standing
      spend(promptsCost(held, prompts))
      return { ...standing, prompts: access.namedContentRows(who, 'prompts', prompts) }
    }
    const [had, has] = [standingOf(before, earlier), standingOf(after, asker)]
    return { gained: beyond(has, had), lost: beyond(had, has) }
  }

  // Holders first, so that a team whose tools stay the same costs one comparison, whatever its size.
  const holders = union(before.holders(), after.holders())
  const direct = memoize((subject: string) => both({ subject }))
  const differs = ({ gained, lost }: ReturnType<typeof both>) => gained.length + lost.length > 0
  const mayDiffer = (holder: string) => reach.edited.has(after.key) || reach.moved.get(holder).has(holder)
  const changed = new Set(
    holders.filter((holder) => mayDiffer(holder) && (before.open !== after.open || differs(direct(holder)))),
  )
  const members = [...changed].flatMap((holder) =>
    sides.flatMap(({ moment }) => expand(moment.world, holder)),
  )
  const movedIn = (named: string[]) => named.flatMap((holder) => [...reach.moved.get(holder)])
  const subjects = union(members, movedIn(holders)).sort()
  for (const subject of subjects) yield { subject, ...direct(subject) }

  for (const holder of holders) {
    const agent = idOf('agent', holder)
    if (agent === undefined || !(changed.has(holder) || reach.agents.has(holder))) continue
    const forAll = changed.has(holder) || reach.regranted.has(holder)
    const grantees = [...after.moment.world.objects.grantsOfAgent(agent)].flatMap(subjectsOf)
    const all = forAll ? sides.flatMap((side) => side.candidates(agent)) : []
    const users = uniq([...all, ...subjects, ...movedIn(grantees)])
    spend(users.length)
    // Whoever comes to the route or leaves it gains or loses all outright.
    const stays = (subject: string) => sides.every((side) => side.standing({ subject }))
    for (const subject of users.filter((user) => stays(user) && idOf('agent', user) === undefined).sort()) {
      const through = both({ subject, agent })
      if (!differs(through)) continue
      // What the subject gains or loses outright is listed already. Under other rules it may be more.
      const news = (way: 'gained' | 'lost') =>
        differenceBy(through[way], direct(subject)[way], ({ tool, except }) => `${except} ${tool}`)
      yield { subject, agent, gained: news('gained'), lost: news('lost') }
    }
  }

  const [was, is] = sides.map(({ route }) => route?.gateway.access)
  if (!was || !is || was === is) return
  spend(Object.keys(was.agentClients).length + Object.keys(is.agentClients).length)
  for (const { client, from, to } of changedClients(was, is)) {
    // Listing a client only narrows what its tokens' users have.
    if (from === undefined) continue
    const candidates = after.candidates(to)
    spend(candidates.length)
    for (const subject of candidates.filter((one) => mayUseClient(one, client)))
      yield { subject, agent: to, client, ...both({ subject, agent: to }, { subject, agent: from }) }
  }
}

/** A revision, tried on a fork of the world. */
export interface Trial {
  before: World
  after: World
  effect: Effect
  now: number
  /** Whether the asker may know about a route. */
  visible(route: string): boolean
}

/** Where and which way a trial may change access. Its list of tools and its warnings both start from this. */
export interface Bounds {
  reach: Reach
  ways: Ways
}

export function* boundsInSteps({ after, effect }: Trial): Steps<Bounds> {
  return { reach: reachOf(after, effect), ways: yield* waysInSteps(effect.changes) }
}

/** Gives a route before and after. All routes share the two moments, and so what is worked out for each. */
export function sidesOf({ before, after, now }: Trial): (route: string) => Sides {
  const [was, is] = [
    { world: before, now },
    { world: after, now },
  ]
  return (route) => [new RouteAccess(was, route), new RouteAccess(is, route)]
}

/** Cheap, so that a bulk load passes quickly over the routes whose gains no longer fit in the answer. */
export function mayGrant(world: World, key: string): boolean {
  const mode = world.route(key)?.served?.gateway.access.auth.mode
  return mode === 'none' || (mode !== undefined && world.objects.grantsOfRoute(key).size > 0)
}

/** Who gains and loses which tools. It costs what the revision touches, up to a limit. */
export function* accessChangeInSteps(trial: Trial, { reach, ways }: Bounds): Steps<PlanResult['access']> {
  const sides = sidesOf(trial)
  const found = { gained: [] as AccessItem[], lost: [] as AccessItem[] }
  const affected = { gained: new Set<string>(), lost: new Set<string>() }
  const cut = { gained: false, lost: false }
  let left: number = limits.accessComparisons
  const spend = (comparisons: number) => {
    left -= comparisons
    if (left < 0) throw new OutOfComparisons()
  }
  try {
    for (const route of [...reach.callable].filter(trial.visible).sort()) {
      const mayChange = (world: World, way: keyof typeof cut) =>
        ways[way] && !cut[way] && mayGrant(world, route)
      if (!mayChange(trial.before, 'lost') && !mayChange(trial.after, 'gained')) continue
      // A route is compared to its end though the list is full, so that its subjects are all counted.
      for (const tools of compare(sides(route), reach, spend)) {
        const { subject, agent, client } = tools
        for (const way of ['gained', 'lost'] as const) {
          if (tools[way].length > 0) affected[way].add(subject)
          const room = limits.accessChangesPerAnswer - found[way].length
          cut[way] ||= tools[way].length > room
          for (const item of tools[way].slice(0, room))
            found[way].push({ subject, route, ...item, agent, client })
        }
        yield
      }
      yield
    }
  } catch (error) {
    if (!(error instanceof OutOfComparisons)) throw error
  }
  if (left >= 0 && !cut.gained && !cut.lost) return found
  return { ...found, truncated: true, subjects: { gained: affected.gained.size, lost: affected.lost.size } }
}

export const accessChange = (trial: Trial): PlanResult['access'] =>
  atOnce(accessChangeInSteps(trial, atOnce(boundsInSteps(trial))))
