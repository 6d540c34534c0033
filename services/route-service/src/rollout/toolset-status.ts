import type { ObjectStatus } from '@toolplane/api'
import {
  compileEntries,
  gatewayDefaultsRef,
  gatewayKeyOf,
  inFull,
  keyOf,
  type ResolvedRoute,
  type ResolvedToolset,
  resolveToolset,
  type Stored,
  someOf,
  splitKey,
  unmatchedEntries,
  type World,
} from '@toolplane/model'
import { groupBy, partition } from 'es-toolkit'
import { conditionsOf, type Finding, no, refusedBy, yes } from './conditions.ts'
import type { Rollout } from './rollout.ts'
import { gatewayServes, gatewayUrl } from './route-status.ts'

type Members = Required<Pick<ObjectStatus, 'routes' | 'leftOut' | 'unmatched'>>

const grouped = new WeakMap<World, { version: number; routes: Map<string, ResolvedRoute[]> }>()

/** The served routes by namespace. A cluster's statuses are all worked out anew on each report. */
function servedRoutes(world: World): Map<string, ResolvedRoute[]> {
  const { version } = world.objects
  const known = grouped.get(world)
  if (known?.version === version) return known.routes
  const served = world.objects.all('ToolRoute').flatMap((route) => world.route(keyOf(route))?.served ?? [])
  const routes = new Map(Object.entries(groupBy(served, ({ config }) => config.namespace)))
  grouped.set(world, { version, routes })
  return routes
}

/** Nothing outside the reader's namespaces bears on the answer, not even on which globs match nothing. */
function membersOf(
  world: World,
  object: Stored<'Toolset'>,
  toolset: ResolvedToolset,
  namespaces: 'all' | string[],
): Members {
  const served = servedRoutes(world)
  const globs = (object.spec?.routes ?? []).map((glob) => inFull(object, glob))
  const readable = namespaces === 'all' ? [...served.keys()] : namespaces
  // Most Toolsets name their namespaces. Trying each on every route would take the square of an installation's size.
  const reached = new Set(globs.map((glob) => splitKey(glob).namespace))
  const anywhere = [...reached].some((namespace) => /[*?]/.test(namespace))
  const named = readable
    .filter((namespace) => anywhere || reached.has(namespace))
    .flatMap((namespace) => served.get(namespace)?.filter(toolset.names) ?? [])
  const keysOf = (routes: ResolvedRoute[]) => routes.map(({ key }) => key).sort()
  const [held, leftOut] = partition(named, toolset.holds)
  const judged = globs.filter((glob) => namespaces === 'all' || namespaces.includes(splitKey(glob).namespace))
  return {
    routes: keysOf(held),
    leftOut: keysOf(leftOut),
    unmatched: unmatchedEntries(judged, keysOf(named), compileEntries(judged)),
  }
}

function resolution({ routes, leftOut, unmatched }: Members, namespaces: 'all' | string[]): Finding {
  const holds = `it holds ${someOf(routes) || 'no route'}${namespaces === 'all' ? '' : ` in ${someOf(namespaces)}`}`
  const flaws = [
    leftOut.length > 0 && `it leaves out ${someOf(leftOut)}, since it passes on no header of the caller's`,
    unmatched.length > 0 && `no served route on its gateway matches ${someOf(unmatched)}`,
  ].filter(Boolean)
  const message = [...flaws, holds].join('; ')
  if (leftOut.length > 0) return yes('RoutesLeftOut', message)
  return unmatched.length > 0 ? yes('NoRouteMatches', message) : no('Resolved', message)
}

/** Why a gateway's replicas do not all pass requests on to a toolset-server. */
function routingProblem(rollout: Rollout, gateway: string): Finding | undefined {
  const lacking = rollout.gateways.live(gateway).find(({ toolsets }) => !toolsets)
  if (!lacking) return undefined
  const remedy = lacking.unaccepted
    ? 'and see that the controller accepts the HTTPRoute and policy whose names end in -toolsets'
    : 'or give its agents TOOLPLANE_TOOLSET_ADDRESS'
  return no(
    'ToolsetsNotRouted',
    `ToolGateway ${gateway} routes no Toolsets; set toolsetServer.enabled in the chart, ${remedy}`,
  )
}

function serverProblem(rollout: Rollout, revision: number): Finding | undefined {
  const servers = rollout.sync?.toolsetServers ?? []
  if (servers.length === 0)
    return no(
      'ToolsetServerUnavailable',
      'no toolset-server has a lease; see that `toolplane serve toolset-server` and the tuple syncer run',
    )
  return servers.some((server) => rollout.knows(server, revision))
    ? undefined
    : no('ToolsetPending', 'no toolset-server has confirmed this version yet')
}

function readiness(world: World, rollout: Rollout, object: Stored, gateway: string): Finding {
  const { objects } = world
  const settings = [
    objects.get('ToolGateway', gateway),
    objects.get('GatewayPolicy', gateway),
    objects.find(gatewayDefaultsRef),
  ]
  const since = Math.max(...settings.map((one) => one?.revision ?? 0))
  const serves = gatewayServes(rollout, gateway, since)
  if (!serves.holds) return serves
  return (
    routingProblem(rollout, gateway) ?? serverProblem(rollout, Math.max(object.revision, since)) ?? serves
  )
}

/** `namespaces` are the reader's. Where readers are unknown, as in a cluster, it is the Toolset's own. */
export function toolsetStatus(
  world: World,
  rollout: Rollout,
  object: Stored<'Toolset'>,
  namespaces: 'all' | string[] = [object.namespace],
): ObjectStatus {
  const { served, refusal } = resolveToolset(world.gateway, object)
  const valid = yes('Accepted', 'it is valid')
  const gateway = gatewayKeyOf(object)
  if (refusal) {
    const findings =
      refusal.reason === 'GatewayNotFound'
        ? { Accepted: valid, ResolutionFailed: { ...refusal, holds: true } }
        : { Accepted: refusedBy(refusal) }
    return { conditions: conditionsOf(object, { ...findings, Ready: refusedBy(refusal) }), gateway }
  }
  const { key, access } = served.gateway
  const members = membersOf(world, object, served, namespaces)
  const conditions = conditionsOf(object, {
    Accepted: valid,
    ResolutionFailed: resolution(members, namespaces),
    Ready: readiness(world, rollout, object, key),
  })
  // As a route's does, its URL stays through passing faults.
  const urls = rollout.gateways.reached(key)?.toolsets && {
    url: gatewayUrl(rollout, key) + served.path,
    ...(access.publicUrl && { publicUrl: access.publicUrl + served.path, signIn: access.signIn }),
  }
  return { conditions, gateway, ...urls, ...members }
}
