import type { PagedTools } from '../catalog/paging.ts'
import { type Pins, pinsOf } from '../catalog/pinning.ts'
import { compileFilter, type ToolFilter } from '../filter.ts'
import { compileEntries } from '../glob.ts'
import type { IndexedRequests } from '../requests/indexed-requests.ts'
import type { RouteTraffic } from '../resources/traffic.ts'
import type { ResolvedRoute } from '../routing/resolve-route.ts'
import type { World } from '../state/world.ts'
import type { NarrowIndex } from '../terms/terms-tuples.ts'

/** What a bridge must know about the grants on a route or an agent, short of who holds them. */
export interface GrantSummary {
  /** The groups that some grant names, itself or through a team, of whichever issuer. No other group in a token matters. */
  groups: string[]
  /** When grants end, in milliseconds, ascending. No answer may be cached past the next one. */
  expiries: number[]
}

/** The MCP App of each catalogued tool that has one. */
export type Apps = [tool: string, uri: string][]

export interface IndexedRoute extends GrantSummary {
  /** `namespace/name` */
  route: string
  fingerprint: string
  filter: ToolFilter
  /** Only on a pinned route, where every other tool is hidden. */
  pins?: Pins
  /** The same for its prompts and its instructions. */
  contentPins?: Record<'prompt' | 'instructions', Pins | undefined>
  /** Only where the upstream's list comes in pages. */
  paged?: PagedTools
  /** Only where the upstream is known to lack `server/discover`. */
  older?: true
  apps?: Apps
  requests?: IndexedRequests
  /** A digest of its linked accounts, if it has any. */
  links?: string
  traffic?: RouteTraffic
  /** Its gateway, where the URLs of the Toolsets that hold it are audiences. */
  heldOn?: string
  /** Only where some grant has terms. */
  narrow?: NarrowIndex
  /** The names and globs granted to people, and to agents. Each is a `tool` object in OpenFGA. */
  entries: { people: string[]; agents: string[] }
}

/** A Toolset whose URL is an audience. Its globs are on whole keys. */
export type IndexedToolset = [key: string, gateway: string, routes: string[]]

/** A change to the bridges' index, or all of it. `null` removes an item. */
export interface IndexUpdate {
  routes?: [serverId: string, route: IndexedRoute | null][]
  agents?: [agent: string, grants: GrantSummary | null][]
  /** Every blocked subject, as an OpenFGA object. It replaces the previous list. */
  blocked?: string[]
  /** It replaces the previous list. */
  toolsets?: IndexedToolset[]
  /** Scopes and callers whose tuples changed (see `touchedBy`), or `all`. */
  touched?: string[] | 'all'
}

/** An agent's grant of the whole route is a grant of this entry. */
export const wholeRouteEntry = '*'

export const toolStates = ['exposed', 'filtered', 'awaiting_approval'] as const

export interface Exposure {
  state: (typeof toolStates)[number]
  /** The filter's entry that settled it, if one did. */
  entry?: string
}

/** Says whether a route shows a tool, and if not, why. The filter comes first. */
export function compileExposure({
  filter,
  pins,
}: Pick<IndexedRoute, 'filter' | 'pins'>): (tool: string) => Exposure {
  const judge = compileFilter(filter)
  const approved = pins && new Map(pins)
  return (tool) => {
    const { passes, entry } = judge(tool)
    if (!passes) return { state: 'filtered', entry }
    return { state: approved?.has(tool) === false ? 'awaiting_approval' : 'exposed', entry }
  }
}

/** The same for a served route, with the pins that the world holds for it. */
export const compileRouteExposure = (world: World, route: ResolvedRoute): ((tool: string) => Exposure) =>
  compileExposure({ filter: route.filter, pins: pinsOf(world, route) })

export interface ToolLinks {
  /** The granted entries that cover the tool. */
  people: string[]
  agents: string[]
}

/**
 * Gives a tool's links, or nothing for a tool that the route hides. A bridge derives these for any name,
 * from the same exposure and entries as the links that the syncer stores for catalogued tools.
 */
export function compileLinks(
  route: Pick<IndexedRoute, 'filter' | 'pins' | 'entries'>,
): (tool: string) => ToolLinks | undefined {
  const exposureOf = compileExposure(route)
  const people = compileEntries(route.entries.people)
  const agents = compileEntries(route.entries.agents)
  return (tool) =>
    exposureOf(tool).state === 'exposed' ? { people: people(tool), agents: agents(tool) } : undefined
}
