import {
  type CatalogTool,
  type Change,
  limits,
  type ResolvedRoute,
  splitKey,
  type World,
} from '@toolplane/model'
import { isEqual, sortBy, uniqBy } from 'es-toolkit'

/** A name that is left out still works through a bridge with a lease, which derives its links. */
const storable = ({ name }: CatalogTool): boolean =>
  name !== '' && name.length <= limits.toolNameLength && name.isWellFormed() && !name.includes('\0')

function withinLimits(tools: CatalogTool[]): CatalogTool[] {
  let room = limits.objectBytes - 4 * limits.urlLength
  return uniqBy(tools.filter(storable), ({ name }) => name)
    .slice(0, limits.toolsPerRoute)
    .filter((tool) => {
      room -= Buffer.byteLength(JSON.stringify(tool)) + 1
      return room > 0
    })
}

/** A probe's list replaces what probes found before. Sighted tools stay: the upstream may list them to some callers only. */
export const afterProbe = (known: CatalogTool[], listed: CatalogTool[]): CatalogTool[] => [
  ...listed,
  ...known.filter((tool) => tool.sighted),
]

/** A sighting only adds. */
export function afterSighting(known: CatalogTool[], seen: CatalogTool[]): CatalogTool[] {
  const names = new Set(known.map(({ name }) => name))
  const room = limits.sightedToolsPerRoute - known.filter((tool) => tool.sighted).length
  const fresh = seen.filter(({ name }) => !names.has(name)).slice(0, Math.max(room, 0))
  return [...known, ...fresh.map((tool) => ({ ...tool, sighted: true as const }))]
}

/** The change, if any, that gives a route the catalog that `revise` makes of its present one. */
export function catalogChange(
  world: World,
  route: ResolvedRoute,
  now: Date,
  revise: (known: CatalogTool[]) => CatalogTool[],
): Change[] {
  const known = world.catalog(route)
  const tools = sortBy(withinLimits(revise(known ?? [])), ['name'])
  if (isEqual(tools, known)) return []
  const ref = { kind: 'ToolCatalog', ...splitKey(route.key) } as const
  const before = world.objects.find(ref)
  const after = {
    ...ref,
    spec: { upstream: route.planned.upstream.url, tools },
    manager: 'api' as const,
    generation: (before?.generation ?? 0) + 1,
    revision: world.revision + 1,
    createdAt: before?.createdAt ?? now.toISOString(),
  }
  return [{ ...ref, before, after }]
}
