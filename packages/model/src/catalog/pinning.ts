import type { CatalogSpec } from '../resources/catalog.ts'
import type { ObjectRef, Stored } from '../resources/stored.ts'
import type { ResolvedRoute } from '../routing/resolve-route.ts'
import type { Draft } from '../state/draft.ts'
import type { World } from '../state/world.ts'
import { digestsByName, withApprovals } from './revise.ts'

/** The name and digest of each tool that is approved as it now stands. */
export type Pins = [name: string, digest: string][]

export const approvedOf = (world: World, route: ResolvedRoute): Map<string, string> =>
  digestsByName(world.objects.get('ToolCatalog', route.key)?.spec?.approved)

/** Absent unless the route is pinned. Until a new upstream has listed a tool, no approval counts for it. */
export function pinsOf(world: World, route: ResolvedRoute): Pins | undefined {
  if (!route.pinTools) return undefined
  const approved = approvedOf(world, route)
  return (world.catalog(route) ?? []).flatMap(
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

/** A step of a write: turning `pinTools` on approves the catalog as it stands, and turning it off forgets that. */
export function settlePins(draft: Draft, now: Date): void {
  for (const ref of draft.changed('RoutePolicy')) {
    const policy = draft.find(ref)
    const spec = draft.find({ ...ref, kind: 'ToolCatalog' })?.spec
    const pinned = policy?.spec?.pinTools === true
    // Were a withdrawn policy taken for off, its repair would approve whatever had changed.
    if (!spec?.upstream || policy?.withdrawn || pinned === (spec.approved !== undefined)) continue
    const { approved: _, ...listed } = spec
    const approvals = pinned && { approved: withApprovals(spec.tools, [], spec.tools) }
    const catalog = storedCatalog(draft.world, ref, { ...listed, ...approvals }, now)
    draft.set(catalog, catalog)
  }
}
