import {
  type Change,
  emptyCatalog,
  type ResolvedRoute,
  refOf,
  splitKey,
  storedCatalog,
  type World,
} from '@toolplane/model'

/**
 * The change that records that a route's upstream speaks the other transport. That reloads the proxies, so an
 * upstream gets it once for each URL.
 */
export function learnTransport(world: World, route: ResolvedRoute, now: Date): Change[] {
  const before = world.objects.get('ToolCatalog', route.key)
  const { url, transport } = route.config.upstream
  if (before?.spec?.speaks?.url === url) return []
  const speaks = { url, transport: transport === 'sse' ? 'http' : 'sse' } as const
  const after = storedCatalog(world, splitKey(route.key), { ...emptyCatalog, ...before?.spec, speaks }, now)
  return [{ ...refOf(after), before, after }]
}
