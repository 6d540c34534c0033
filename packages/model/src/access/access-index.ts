import { compileFilter, type ToolFilter } from '../filter.ts'
import { compileEntries } from '../glob.ts'

/** What a bridge must know about the grants on a route or an agent, short of who holds them. */
export interface GrantSummary {
  /** The groups that some grant names. No other group in a token matters. */
  groups: string[]
  /** When grants end, in milliseconds, ascending. No answer may be cached past the next one. */
  expiries: number[]
}

export interface IndexedRoute extends GrantSummary {
  /** `namespace/name` */
  route: string
  fingerprint: string
  filter: ToolFilter
  /** The names and globs granted to people, and to agents. Each is a `tool` object in OpenFGA. */
  entries: { people: string[]; agents: string[] }
}

/** A change to the bridges' index, or all of it. `null` removes an item. */
export interface IndexUpdate {
  routes?: [serverId: string, route: IndexedRoute | null][]
  agents?: [agent: string, grants: GrantSummary | null][]
  /** Every blocked subject, as an OpenFGA object. It replaces the previous list. */
  blocked?: string[]
  /** Scopes and callers whose tuples changed (see `touchedBy`), or `all`. */
  touched?: string[] | 'all'
}

/** An agent's grant of the whole route is a grant of this entry. */
export const wholeRouteEntry = '*'

export interface ToolLinks {
  /** The granted entries that cover the tool. */
  people: string[]
  agents: string[]
}

/**
 * Gives a tool's links, or nothing for a tool that the route hides. The syncer stores these for
 * catalogued tools, and a bridge derives them for any name, so the two cannot disagree.
 */
export function compileLinks({
  filter,
  entries,
}: Pick<IndexedRoute, 'filter' | 'entries'>): (tool: string) => ToolLinks | undefined {
  const judge = compileFilter(filter)
  const people = compileEntries(entries.people)
  const agents = compileEntries(entries.agents)
  return (tool) => (judge(tool).passes ? { people: people(tool), agents: agents(tool) } : undefined)
}
