import type { Approval, CatalogSpec, ContentKind } from '../resources/catalog.ts'
import type { ObjectRef, Stored } from '../resources/stored.ts'
import type { ResolvedRoute } from '../routing/resolve-route.ts'
import type { World } from '../state/world.ts'
import { ofKind } from './content.ts'
import { type CatalogEntry, digestsByName } from './revise.ts'

/** The name and digest of each tool that is approved as it now stands. */
export type Pins = [name: string, digest: string][]

/** Of a route whose upstream has listed nothing yet. */
export const emptyCatalog: CatalogSpec = { upstream: '', tools: [] }

export const entriesOfCatalog = ({ tools, content = [] }: CatalogSpec = emptyCatalog): CatalogEntry[] => [
  ...tools,
  ...content,
]

/** Absent unless the route is pinned, and while it waits to approve its first catalog. */
export const approvalsOf = (world: World, route: string): Approval[] | undefined =>
  world.objects.get('ToolCatalog', route)?.spec?.approved

export const approvedOf = (world: World, route: ResolvedRoute, kind?: ContentKind): Map<string, string> =>
  digestsByName(approvalsOf(world, route.key), kind)

/** Absent unless the route is pinned. Until a new upstream has listed a tool, no approval counts for it. */
export function pinsOf(world: World, route: ResolvedRoute, kind?: ContentKind): Pins | undefined {
  if (!route.pinTools) return undefined
  const approved = approvedOf(world, route, kind)
  const listed = kind ? ofKind(world.content(route), kind) : (world.catalog(route) ?? [])
  return listed.flatMap(
    ({ name, digest }): Pins => (digest && digest === approved.get(name) ? [[name, digest]] : []),
  )
}

/** A catalog as the world's next revision stores it. */
export const storedCatalog = (
  world: World,
  { namespace, name }: Omit<ObjectRef, 'kind'>,
  spec: CatalogSpec,
  now: Date,
): Stored<'ToolCatalog'> => {
  const ref = { kind: 'ToolCatalog', namespace, name } as const
  const before = world.objects.find(ref)
  return {
    ...ref,
    spec,
    manager: 'api',
    generation: (before?.generation ?? 0) + 1,
    revision: world.revision + 1,
    createdAt: before?.createdAt ?? now.toISOString(),
  }
}
