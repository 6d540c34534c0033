import { groupBy, sortBy } from 'es-toolkit'
import { limits } from '../limits.ts'
import type { Approval, CatalogTool } from '../resources/catalog.ts'

export type ListedTool = Pick<CatalogTool, 'name' | 'digest'>

export interface Known {
  tools: CatalogTool[]
  /** Digests by name. Empty unless the route is pinned. */
  approved: ReadonlyMap<string, string>
  now: Date
}

export const digestsByName = (approvals: Approval[] = []): Map<string, string> =>
  new Map(approvals.map(({ name, digest }) => [name, digest]))

const lastProbed = ({ probed, digest = '' }: CatalogTool): string => probed ?? digest

/** Of two tools with one name, the one that is not approved counts. */
function oneOfEach(listed: ListedTool[], { approved }: Known): Map<string, ListedTool> {
  const chosen = new Map<string, ListedTool>()
  for (const { name, digest } of listed) {
    const held = chosen.get(name)
    if (!held || (approved.has(name) && held.digest === approved.get(name)))
      chosen.set(name, { name, digest })
  }
  return chosen
}

/**
 * A probe's list replaces what probes found before. What callers saw stands until probes are shown
 * something new, since an upstream may show callers more tools, or other text.
 */
export function afterProbe(known: Known, listed: ListedTool[]): CatalogTool[] {
  const before = new Map(known.tools.map((tool) => [tool.name, tool]))
  const found = oneOfEach(listed, known)
  const probed = Array.from(found.values(), (tool): CatalogTool => {
    const was = before.get(tool.name)
    if (!was) return tool
    if (!was.sighted && lastProbed(was) === (tool.digest ?? '')) return was
    const changed = was.digest === tool.digest ? was.changed : { at: known.now.toISOString(), bySightings: 0 }
    return { ...tool, ...(changed && { changed }) }
  })
  return [...probed, ...known.tools.filter(({ name, sighted }) => sighted && !found.has(name))]
}

/**
 * A sighting adds tools and updates definitions, but removes nothing. An update is held back when it is stale,
 * or when text that differs from caller to caller has used up the day's changes, unless it ends an approval.
 */
export function afterSighting(
  known: Known,
  listed: ListedTool[],
  seenAt: Date,
): { tools: CatalogTool[]; heldBack: boolean } {
  const seen = oneOfEach(listed, known)
  const at = known.now.toISOString()
  let heldBack = false
  const tools = known.tools.map((was): CatalogTool => {
    const { name, digest, sighted, changed } = was
    const tool = seen.get(name)
    seen.delete(name)
    if (!tool || tool.digest === digest) return was
    const today = changed?.at.slice(0, 10) === at.slice(0, 10) ? changed.bySightings : 0
    const stale = changed && seenAt < new Date(changed.at)
    const endsApproval = digest !== undefined && digest === known.approved.get(name)
    if (!endsApproval && (stale || today >= limits.sightedChangesPerDay)) {
      heldBack = true
      return was
    }
    const probed = lastProbed(was)
    const source = sighted ? { sighted } : probed !== tool.digest && { probed }
    return { ...tool, ...source, changed: { at, bySightings: today + 1 } }
  })
  const room = limits.sightedToolsPerRoute - known.tools.filter((tool) => tool.sighted).length
  const fresh = [...seen.values()].slice(0, Math.max(room, 0))
  return { tools: [...tools, ...fresh.map((tool) => ({ ...tool, sighted: true as const }))], heldBack }
}

/** Someone has looked at the tool, so callers' lists may change it again today. */
export const reopened = (tool: CatalogTool): CatalogTool =>
  tool.changed ? { ...tool, changed: { ...tool.changed, bySightings: 0 } } : tool

/** A catalog's two lists travel in one NATS message. */
const listBytes = (limits.objectBytes * 3) / 4

/** The first items that fit, by name. A tool that is left out still works on a route that is not pinned. */
export function withinLimits<Item extends { name: string }>(items: Item[]): Item[] {
  let room = listBytes
  const fitting = items
    .filter(({ name }) => name.isWellFormed() && !name.includes('\0'))
    .slice(0, limits.toolsPerRoute)
    .filter((item) => {
      room -= Buffer.byteLength(JSON.stringify(item)) + 1
      return room > 0
    })
  return sortBy(fitting, [({ name }) => name])
}

/** Adds approvals. When there are too many, those of absent tools make room. */
export function withApprovals(
  tools: CatalogTool[],
  earlier: Approval[],
  approving: ListedTool[],
): Approval[] {
  const digests = digestsByName(earlier)
  for (const { name, digest } of approving) if (digest) digests.set(name, digest)
  const present = new Set(tools.map(({ name }) => name))
  const all = Array.from(digests, ([name, digest]) => ({ name, digest }))
  const { here = [], absent = [] } = groupBy(all, ({ name }) => (present.has(name) ? 'here' : 'absent'))
  return withinLimits([...here, ...absent])
}
