import {
  type CatalogTool,
  type Change,
  type ResolvedRoute,
  refOf,
  splitKey,
  type World,
} from '@toolplane/model'
import { approvedOf, storedCatalog } from '@toolplane/model/catalog/pinning'
import { type Known, type ListedTool, withApprovals, withinLimits } from '@toolplane/model/catalog/revise'
import { isEqual } from 'es-toolkit'

/** Stored JSON has no undefined values, so a catalog must lose its own before it is compared. */
const asStored = <Value>(value: Value): Value => JSON.parse(JSON.stringify(value))

/** The change, if any, that gives a route the catalog that `revise` makes of its present one. */
export function catalogChange(
  world: World,
  route: ResolvedRoute,
  now: Date,
  revise: (known: Known) => CatalogTool[],
  approving: ListedTool[] = [],
): Change[] {
  const before = world.objects.get('ToolCatalog', route.key)
  const tools = withinLimits(
    revise({ tools: world.catalog(route) ?? [], approved: approvedOf(world, route), now }),
  )
  const earlier = before?.spec?.approved
  // With no list of approvals, this is the first catalog that the pinned route has had.
  const approved = route.pinTools
    ? withApprovals(tools, earlier ?? [], earlier ? approving : tools)
    : undefined
  const spec = asStored({ upstream: route.planned.upstream.url, tools, approved })
  if (isEqual(spec, before?.spec)) return []
  const after = storedCatalog(world, splitKey(route.key), spec, now)
  return [{ ...refOf(after), before, after }]
}

/** The digests that these changes bring into catalogs. Their definitions must be stored first. */
export const newDigests = (changes: Change[]): string[] =>
  changes.flatMap(({ before, after }) => {
    const [had, has] = [before, after].map((side) =>
      side?.kind === 'ToolCatalog' ? (side.spec?.tools.flatMap(({ digest }) => digest ?? []) ?? []) : [],
    )
    const known = new Set(had)
    return has?.filter((digest) => !known.has(digest)) ?? []
  })
