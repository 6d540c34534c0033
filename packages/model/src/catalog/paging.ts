import type { ResolvedRoute } from '../routing/resolve-route.ts'
import type { World } from '../state/world.ts'
import { lastProbed } from './revise.ts'

export type PagedTools = [name: string, digest: string][]

/**
 * Where an upstream's list comes in pages, the tools as probes were shown them. The first page's are there too,
 * since a new tool may push one of them off it. What a caller was shown is not: it may be for them alone.
 */
export function pagedToolsOf(world: World, route: ResolvedRoute): PagedTools | undefined {
  if (!world.objects.get('ToolCatalog', route.key)?.spec?.paged) return undefined
  return world.catalog(route)?.flatMap((tool): PagedTools => {
    const digest = !tool.sighted && lastProbed(tool)
    return digest ? [[tool.name, digest]] : []
  })
}
