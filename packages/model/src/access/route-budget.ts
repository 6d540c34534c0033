import { partition, uniq } from 'es-toolkit'
import { isGlob, lengthOf } from '../glob.ts'
import { limits } from '../limits.ts'
import { MultiMap } from '../multi-map.ts'
import { endOf, routeNameOf, toolEntriesOf } from '../resources/read-spec.ts'
import { type Declared, describeRef, keyOf } from '../resources/stored.ts'
import type { World } from '../state/world.ts'
import type { Edit } from '../state/write.ts'
import type { Steps } from '../steps.ts'
import { grantTermsOf } from '../terms/terms.ts'

/** What a filter or a grant adds to the work that its route takes. */
interface Load {
  entries: string[]
  pairs: number
  /** The length of its terms. */
  terms: number
}

const nothing: Load = { entries: [], pairs: 0, terms: 0 }

const budgets = [
  [limits.globCharactersPerRoute, 'characters of distinct globs in its filter and grants'],
  [limits.nameCharactersPerRoute, 'characters of distinct tool names in its filter and grants'],
  [limits.grantedPairsPerRoute, 'pairs of subject and entry in its grants; grant to a Team, or by glob'],
  [limits.narrowGrantsPerRoute, 'grants with readOnly, arguments, prompts or resources'],
  [limits.termCharactersPerRoute, 'characters in its grants with readOnly, arguments, prompts or resources'],
] as const

function loadOf(object: Declared | undefined, now: Date): Load {
  const entries = toolEntriesOf(object)
  // Bridges hold a policy's entries and requesters too.
  if (object?.kind === 'RequestPolicy')
    return { ...nothing, entries, pairs: object.spec?.requesters.length ?? 0 }
  if (object?.kind !== 'ToolGrant' || !object.spec) return { ...nothing, entries }
  if (endOf(object) <= now.getTime()) return nothing
  const pairs = object.spec.subjects.length * Math.max(entries.length, 1)
  const terms = grantTermsOf(object.spec)
  if (!terms) return { entries, pairs, terms: 0 }
  const { arguments: rules = {}, prompts = [], resources = [] } = terms
  const globs = [...Object.values(rules).flatMap(({ oneOf = [] }) => oneOf), ...prompts, ...resources]
  return { entries: [...entries, ...globs.filter(isGlob)], pairs, terms: JSON.stringify(terms).length }
}

function isWithin(load: Load, other: Load): boolean {
  if (load.pairs > other.pairs || load.terms > other.terms) return false
  const had = new Set(other.entries)
  return load.entries.every((entry) => had.has(entry))
}

/** Starts with the loads that stay, and gives a function that adds one more, or says why it does not fit. */
function routeBudget(staying: Load[]): (load: Load) => string | undefined {
  const known = new Set<string>()
  let spent = budgets.map(() => 0)
  function add({ entries, pairs, terms }: Load, checked: boolean): string | undefined {
    const fresh = uniq(entries.filter((entry) => !known.has(entry)))
    const costs = [...partition(fresh, isGlob).map(lengthOf), pairs, Math.sign(terms), terms]
    const sums = costs.map((cost, at) => cost + (spent[at] ?? 0))
    const passed = checked && budgets.find(([most], at) => costs[at] && (sums[at] ?? 0) > most)
    if (passed) return passed.join(' ')
    for (const entry of fresh) known.add(entry)
    spent = sums
    return undefined
  }
  for (const load of staying) add(load, false)
  return (load) => add(load, true)
}

/**
 * The edits that would take a route past what it may cost the services that tenants share, each with the reason.
 * One that adds nothing to what its object had always fits, so a full route can still be narrowed.
 */
export function* overRouteBudgets(world: World, edits: Edit[], now: Date): Steps<Map<Edit, string>> {
  const staying = new Map<string, Load>()
  const growing = new MultiMap<[Edit, Load]>()
  for (const edit of edits) {
    const { ref, object } = edit
    if (!['ToolRoute', 'ToolGrant', 'RequestPolicy'].includes(ref.kind)) continue
    const before = world.objects.find(ref)
    const load = loadOf(object, now)
    const name = object && routeNameOf(object)
    const had = before && routeNameOf(before) === name ? loadOf(before, now) : nothing
    const grows = name && !isWithin(load, had)
    if (grows) growing.add(keyOf({ ...ref, name }), [edit, load])
    if (before) staying.set(describeRef(ref), grows ? nothing : load)
    yield
  }
  const refused = new Map<Edit, string>()
  for (const route of growing.keys()) {
    const parts = [
      world.objects.get('ToolRoute', route),
      ...world.objects.grantsOfRoute(route),
      ...world.objects.referring('RequestPolicy', 'route', route),
    ]
    const add = routeBudget(
      parts.map((part) => (part && staying.get(describeRef(part))) ?? loadOf(part, now)),
    )
    for (const [edit, load] of growing.get(route)) {
      const passed = add(load)
      if (passed) refused.set(edit, `ToolRoute ${route} may have at most ${passed}`)
    }
    yield
  }
  return refused
}
