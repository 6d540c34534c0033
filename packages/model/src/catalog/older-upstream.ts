import type { ResolvedRoute } from '../routing/resolve-route.ts'
import type { World } from '../state/world.ts'

/** Whether a route's upstream is known not to speak MCP 2026-07-28, which has no SSE transport. */
export function hasOlderUpstream(world: World, { key, config: { upstream } }: ResolvedRoute): boolean {
  const catalog = world.objects.get('ToolCatalog', key)?.spec
  return upstream.transport === 'sse' || (catalog?.upstream === upstream.url && catalog.older === true)
}
