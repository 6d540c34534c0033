import type { ObjectStatus } from '@toolplane/api'
import {
  clusterScopeOf,
  endOf,
  expiresAtOf,
  isGrant,
  type Kind,
  keyOf,
  mcpObject,
  type Refusal,
  routeKeyOf,
  type Stored,
  traitsOf,
  type World,
} from '@toolplane/model'
import { readProbes } from '@toolplane/store'
import { targetIdOf } from '../catalog/probe-target.ts'
import type { Context } from '../context.ts'
import { heldForAgent } from '../writes/keep-agents.ts'
import { conditionsOf, type Finding, no, refusedBy, yes } from './conditions.ts'
import { grantFindings } from './grant-status.ts'
import type { Rollout } from './rollout.ts'
import { gatewayServes, gatewayUrl, routeReadiness, routeStatus, tuplesProblem } from './route-status.ts'
import { toolsetStatus } from './toolset-status.ts'

function gatewayReadiness(world: World, rollout: Rollout, object: Stored): Finding {
  const key = keyOf(object)
  const { refusal } = world.gateway(key)
  if (refusal) return refusedBy(refusal)
  const replicas = rollout.gateways.live(key)
  const [problem] = replicas.every((replica) => replica.problem)
    ? replicas.map((replica) => replica.problem)
    : []
  return problem ? no('GatewayFailing', problem) : gatewayServes(rollout, key, object.revision)
}

/** An object is in force once the tuples that it bears on are written: its route's, its own, or none. */
function enforcement(world: World, rollout: Rollout, object: Stored): Finding {
  const inForce = yes('Enforced', 'it is in force')
  const key = routeKeyOf(object)
  if (!key) {
    const [scope] = clusterScopeOf(object) ?? []
    return (scope && tuplesProblem(rollout, scope, object.revision)) || inForce
  }
  const route = world.route(key)
  const it = isGrant(object) ? 'the grant' : 'it'
  if (!route)
    return no('RouteNotFound', `ToolRoute ${key} does not exist; ${it} will apply to a route of that name`)
  if (route.refusal) return no('RouteNotServed', `ToolRoute ${key} is not served: ${route.refusal.message}`)
  const scope = mcpObject(route.served.config.serverId)
  return tuplesProblem(rollout, scope, Math.max(object.revision, route.since)) ?? inForce
}

function readiness(world: World, rollout: Rollout, object: Stored): Finding {
  if (object.expired || endOf(object) <= Date.now())
    return no('Expired', `it ended at ${expiresAtOf(object)}`)
  switch (traitsOf(object.kind).defines) {
    case 'server':
      return yes('Accepted', 'routes can refer to it')
    case 'gateway':
      return gatewayReadiness(world, rollout, object)
    case 'route': {
      const route = world.route(keyOf(object))
      const missing = no('RouteNotFound', `ToolRoute ${keyOf(object)} does not exist`)
      return route ? routeReadiness(rollout, route, object.revision) : missing
    }
    default:
      return enforcement(world, rollout, object)
  }
}

/** Status is worked out when it is asked for, from the world and the latest reports. */
export function statusOf(
  world: World,
  rollout: Rollout,
  object: Stored<Kind>,
  probed?: Refusal,
  readable?: 'all' | string[],
): ObjectStatus {
  if (object.kind === 'Toolset') return toolsetStatus(world, rollout, object, readable)
  if (object.kind === 'ToolRoute') return routeStatus(world, rollout, object, probed)
  const refusal = object.withdrawn ?? heldForAgent(object)
  const findings = refusal
    ? { Accepted: refusedBy(refusal), Ready: refusedBy(refusal) }
    : {
        Accepted: yes('Accepted', 'it is valid'),
        Ready: readiness(world, rollout, object),
        ...(isGrant(object) && grantFindings(world, rollout, object)),
      }
  const key = keyOf(object)
  const serves = object.kind === 'ToolGateway' && world.gateway(key).served && rollout.gateways.reached(key)
  return { conditions: conditionsOf(object, findings), url: serves ? gatewayUrl(rollout, key) : object.url }
}

/** As `statusOf`, with the outcome of each route's last probe. */
export async function statusesOf(
  { follower, rollout, database }: Context,
  objects: Stored<Kind>[],
  readable?: 'all' | string[],
): Promise<ObjectStatus[]> {
  const { world } = follower
  const targets = objects.map((object) => {
    const route = object.kind === 'ToolRoute' ? world.route(keyOf(object))?.served : undefined
    return route && targetIdOf(route)
  })
  const wanted = [...new Set(targets.flatMap((target) => target ?? []))]
  const outcomes = wanted.length > 0 ? await readProbes(database.db, wanted) : []
  const probes = new Map(outcomes.map(({ target, ...outcome }) => [target, outcome]))
  return objects.map((object, index) =>
    statusOf(world, rollout, object, probes.get(targets[index] ?? ''), readable),
  )
}
