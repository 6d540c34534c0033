import { type ClusterStatus, clusterConditionTypes } from '@toolplane/events/status'
import { type Kind, keyOf, routePath, type Stored, traitsOf, type World } from '@toolplane/model'
import type { Rollout } from '../rollout/rollout.ts'
import { gatewayUrl } from '../rollout/route-status.ts'
import { statusOf } from '../rollout/status.ts'
import { fitted } from './declare.ts'

function expectedUrl(world: World, rollout: Rollout, object: Stored): string | undefined {
  const key = keyOf(object)
  if (object.kind === 'ToolGateway') return world.gateway(key).served && gatewayUrl(rollout, key)
  const toolset = object.kind === 'Toolset' ? world.toolset(key)?.served : undefined
  if (toolset) return gatewayUrl(rollout, toolset.gateway.key) + toolset.path
  const route = object.kind === 'ToolRoute' ? world.route(key)?.served : undefined
  return route && gatewayUrl(rollout, route.gateway.key) + routePath(object)
}

/** Nothing for a kind whose status is another operator's. */
export function clusterStatusOf(
  world: World,
  rollout: Rollout,
  object: Stored<Kind>,
): ClusterStatus | undefined {
  const { kind, namespace, name, source } = object
  if (!source || traitsOf(kind).foreignStatus) return undefined
  const { conditions, url } = statusOf(world, rollout, object)
  return {
    kind,
    namespace,
    name,
    uid: source.uid,
    generation: source.generation,
    conditions: conditions.flatMap(({ type, status, reason, message }) =>
      clusterConditionTypes.includes(type) ? { type, status, reason, message: fitted(message) } : [],
    ),
    url,
    expectedUrl: url ? undefined : expectedUrl(world, rollout, object),
  }
}
