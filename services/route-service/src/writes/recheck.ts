import { recheckChannel } from '@toolplane/events'
import {
  type Change,
  clusterScopeOf,
  describeRef,
  type Edit,
  keyOf,
  mcpObject,
  routeKeyOf,
  type Steps,
  traitsOf,
  type World,
} from '@toolplane/model'
import pRetry from 'p-retry'
import type { Context } from '../context.ts'

// Past this, reading the whole store is quicker than reading scope by scope.
const mostScopesRechecked = 200

/** The tuple scopes and gateways behind the objects that a write states again without changing them. */
export function* restated(
  world: World,
  edits: Edit[],
  changes: Change[],
): Steps<{ scopes: string[]; gateways: string[] }> {
  const changed = new Set<string>()
  for (const change of changes) {
    changed.add(describeRef(change))
    yield
  }
  const scopes = new Set<string>()
  const gateways = new Set<string>()
  for (const { ref } of edits) {
    yield
    const object = changed.has(describeRef(ref)) ? undefined : world.objects.find(ref)
    if (!object) continue
    const route = world.route(routeKeyOf(object) ?? '')?.served
    const scope = route ? mcpObject(route.config.serverId) : clusterScopeOf(object)?.[0]
    if (scope) scopes.add(scope)
    const { defines } = traitsOf(object.kind)
    if (route && defines === 'route') gateways.add(route.gateway.key)
    const toolset = object.kind === 'Toolset' ? world.toolset(keyOf(object))?.served : undefined
    if (toolset) gateways.add(toolset.gateway.key)
    if (defines === 'gateway' && object.namespace) gateways.add(keyOf(object))
  }
  return { scopes: [...scopes], gateways: [...gateways] }
}

/** Says whether the syncer has read these scopes again and found or made them right. */
export async function recheck({ bus }: Context, scopes: string[], timeoutMs: number): Promise<boolean> {
  if (scopes.length === 0) return true
  const start = performance.now()
  const deadline = start + timeoutMs
  // A syncer that dies or fails gives no answer, so each attempt has a limit, which grows as time passes.
  const ask = () =>
    bus.request(
      recheckChannel,
      { scopes: scopes.length > mostScopesRechecked ? 'all' : scopes },
      Math.max(Math.min(deadline - performance.now(), 2000 + performance.now() - start), 1),
    )
  return pRetry(ask, {
    maxRetryTime: timeoutMs,
    retries: Infinity,
    minTimeout: 50,
    maxTimeout: 500,
    unref: true,
  }).catch(() => false)
}
