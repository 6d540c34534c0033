import { groupBy, omit, sortBy, sumBy } from 'es-toolkit'
import { limits } from '../limits.ts'
import type { Approval, CatalogTool, ContentKind } from '../resources/catalog.ts'

export type ListedTool = Pick<CatalogTool, 'name' | 'digest' | 'app' | 'readOnly' | 'arguments'>

/** What a catalog keeps of a definition. */
export const listedOf = ({ name, digest, app, readOnly, arguments: declared }: ListedTool): ListedTool => ({
  name,
  digest,
  ...(app && { app }),
  ...(readOnly && { readOnly }),
  ...(declared && { arguments: declared }),
})

export interface Known {
  tools: CatalogTool[]
  /** Digests by name. Empty unless the route is pinned. */
  approved: ReadonlyMap<string, string>
  now: Date
  /** How many more new definitions the catalog takes. */
  definitionsLeft: number
}

/** Of tools, unless a kind is given. */
export const digestsByName = (approvals: Approval[] = [], of?: ContentKind): Map<string, string> =>
  new Map(
    approvals.flatMap(({ kind, name, digest }): [string, string][] => (kind === of ? [[name, digest]] : [])),
  )

/** A tool, or some other item of a catalog. */
export type CatalogEntry = ListedTool & Pick<Approval, 'kind'>

/** Unique in a catalog. Tools sort first. */
export const entryKey = ({ kind, name }: Pick<Approval, 'kind' | 'name'>): string => `${kind ?? ''} ${name}`

/** A template only names resources, whose text is not pinned either. */
export const isPinnable = ({ kind }: Pick<Approval, 'kind'>): boolean => kind !== 'template'

export const lastProbed = ({ probed, digest = '' }: CatalogTool): string => probed ?? digest

/** The digests that a catalog names already. Taking one of these again stores nothing. */
export const heldDigests = ({ tools, approved }: Known): Set<string | undefined> =>
  new Set([undefined, ...tools.flatMap(({ digest, probed }) => [digest, probed]), ...approved.values()])

/** Past the allowance, a new definition loses its digest. That still ends an approval, and stores no text. */
function withinAllowance(listed: ListedTool[], known: Known): ListedTool[] {
  const held = heldDigests(known)
  let left = known.definitionsLeft
  return listed.map((tool) => (held.has(tool.digest) || left-- > 0 ? tool : { name: tool.name }))
}

/** Of two tools with one name, the one that is not approved counts. */
function oneOfEach(listed: ListedTool[], known: Known): Map<string, ListedTool> {
  const { approved } = known
  const chosen = new Map<string, ListedTool>()
  for (const tool of withinAllowance(listed, known)) {
    const { name } = tool
    const held = chosen.get(name)
    if (!held || (approved.has(name) && held.digest === approved.get(name))) chosen.set(name, listedOf(tool))
  }
  return chosen
}

/** A digest covers the rest, so this adds only what was left out before. */
const filledIn = (was: CatalogTool, tool: ListedTool): CatalogTool =>
  tool.digest && tool.digest === was.digest ? { ...was, ...tool } : was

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
    if (!was.sighted && lastProbed(was) === (tool.digest ?? '')) return filledIn(was, tool)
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
    if (!tool) return was
    if (tool.digest === digest) return filledIn(was, tool)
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

const isStorable = ({ name }: { name: string }) => name.isWellFormed() && !name.includes('\0')

/** As JSON, since a catalog and its approvals travel in one NATS message. */
const nameBytes = ({ name }: { name: string }) => Buffer.byteLength(JSON.stringify(name)) - 2

/** Why no catalog can hold this list, if none can. */
export function catalogExcess(listed: ListedTool[]): string | undefined {
  if (listed.length > limits.toolsPerRoute)
    return `the upstream lists ${listed.length} tools, and a catalog holds ${limits.toolsPerRoute}`
  const bytes = sumBy(listed, nameBytes)
  return bytes > limits.toolNameBytesPerRoute
    ? `the upstream's tool names take ${bytes} bytes, and a catalog holds ${limits.toolNameBytesPerRoute}`
    : undefined
}

/** The first items that fit, by name. A probe's list fits whole, so only sightings and old approvals are left out. */
export function withinLimits<Item extends CatalogEntry>(items: Item[]): Item[] {
  let room: number = limits.toolNameBytesPerRoute
  const fitting = items
    .filter(isStorable)
    .slice(0, limits.toolsPerRoute)
    .filter((item) => {
      room -= nameBytes(item)
      return room >= 0
    })
  return sortBy(fitting, [entryKey])
}

/** Tools keep their apps while there is room. */
export function withinAppLimit(tools: CatalogTool[]): CatalogTool[] {
  let room: number = limits.appBytesPerRoute
  return tools.map((tool) => {
    if (tool.app) room -= nameBytes({ name: tool.app })
    return room < 0 ? omit(tool, ['app']) : tool
  })
}

/** And their arguments. */
export function withinArgumentLimit<Tool extends ListedTool>(tools: Tool[]): Tool[] {
  let room: number = limits.argumentBytesPerRoute
  return tools.map((tool) => {
    if (tool.arguments) room -= Buffer.byteLength(JSON.stringify(tool.arguments))
    return room < 0 ? (omit(tool, ['arguments']) as Tool) : tool
  })
}

/** Adds approvals. When there are too many, those of absent tools make room. */
export function withApprovals(
  listed: CatalogEntry[],
  earlier: Approval[],
  approving: CatalogEntry[],
): Approval[] {
  const all = new Map<string, Approval>()
  for (const { kind, name, digest } of [...earlier, ...approving].filter(isPinnable))
    if (digest) all.set(entryKey({ kind, name }), { ...(kind && { kind }), name, digest })
  const present = new Set(listed.map(entryKey))
  const inOrder = sortBy([...all.values()], [entryKey])
  const { here = [], absent = [] } = groupBy(inOrder, (one) =>
    present.has(entryKey(one)) ? 'here' : 'absent',
  )
  return withinLimits([...here, ...absent])
}
