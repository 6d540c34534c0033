import type { ObjectStatus } from '@toolplane/api'
import {
  allowanceRefusal,
  clusterGatewayUrl,
  gatewayKeyOf,
  keyOf,
  mcpObject,
  needsOf,
  platformObject,
  type Refusal,
  type ResolvedRoute,
  type RouteState,
  routePath,
  type Stored,
  serverIdOf,
  splitKey,
  type World,
} from '@toolplane/model'
import { awaitingApproval } from '../catalog/route-tools.ts'
import { toolNames } from '../catalog/tool-names.ts'
import { conditionsOf, type Finding, no, refusedBy, tuplesPending, yes } from './conditions.ts'
import { proxyShortfalls, withoutAgent } from './proxy-shortfalls.ts'
import type { Rollout } from './rollout.ts'

const unresolvedReasons = ['GatewayNotFound', 'UpstreamUnresolved']

export const gatewayUrl = (rollout: Rollout, gateway: string): string =>
  rollout.gateways.reached(gateway)?.url ?? clusterGatewayUrl(splitKey(gateway))

/** Silence does not show that a gateway is down. Only its replicas' word that they are leaving does. */
function unheard(rollout: Rollout, gateway: string): Finding {
  const cutOff = rollout.cutOff()
  if (!cutOff && rollout.gateways.silent(gateway).length === 0)
    return no('GatewayUnavailable', `no replica of ToolGateway ${gateway} reports`)
  const cause = cutOff ? `the route service ${cutOff}` : 'its replicas have stopped reporting'
  return {
    reason: 'GatewayUnavailable',
    message: `ToolGateway ${gateway} may still be serving, but ${cause}`,
  }
}

/** Whether some replica serves the gateway's route table as of a revision, and if none does, why. */
export function gatewayServes(
  rollout: Rollout,
  gateway: string,
  revision: number,
  route?: ResolvedRoute,
): Finding {
  const replicas = rollout.gateways.live(gateway)
  if (replicas.length === 0) return unheard(rollout, gateway)
  const serving = replicas.find(({ through }) => through >= revision)
  if (serving?.unaccepted) {
    return yes(
      'Serving',
      [
        `the controller of ToolGateway ${gateway} has accepted it, which is all that is known in gateway-api mode`,
        ...withoutAgent(route),
      ].join('; '),
    )
  }
  if (serving)
    return yes(
      'Serving',
      [`ToolGateway ${gateway} serves it`, ...proxyShortfalls(replicas, route)].join('; '),
    )
  const problem = replicas.find((replica) => replica.problem)?.problem
  return problem
    ? no('GatewayFailing', problem)
    : no('GatewayPending', `ToolGateway ${gateway} has not confirmed this version yet`)
}

/** Whether a served route's tuples are in OpenFGA as of a revision, and if not, why. */
export function tuplesProblem(rollout: Rollout, scope: string, revision: number): Finding | undefined {
  const rejection = rollout.sync?.rejected[scope]
  if (rejection) return no('TuplesRejected', `OpenFGA refused its tuples: ${rejection}`)
  // A narrowed object may still lack what an earlier revision gave it. A Block gives nothing.
  const written =
    scope === platformObject ? rollout.tuplesWritten(revision) : rollout.writtenThrough(revision)
  return written ? undefined : tuplesPending
}

/** One replica that lacks a credential fails its share of the calls, so the route is not Ready. */
export function credentialProblem(
  rollout: Rollout,
  { config, gateway }: ResolvedRoute,
  since: number,
): Finding | undefined {
  for (const id of needsOf(config)) {
    for (const { unusable, through } of rollout.gateways.live(gateway.key)) {
      if (through >= since && unusable?.[id]) return no('CredentialUnusable', `${id}: ${unusable[id]}`)
    }
  }
  return undefined
}

function controllerProblem(rollout: Rollout, { config, gateway }: ResolvedRoute): Finding | undefined {
  const [refusal] = rollout.gateways
    .live(gateway.key)
    .flatMap(({ unaccepted }) => unaccepted?.[config.fingerprint] ?? [])
  return refusal && refusedBy(refusal)
}

export function routeReadiness(rollout: Rollout, state: RouteState, revision: number): Finding {
  if (state.refusal) return refusedBy(state.refusal)
  const { config, gateway } = state.served
  return (
    tuplesProblem(rollout, mcpObject(config.serverId), Math.max(revision, state.since)) ??
    credentialProblem(rollout, state.served, state.since) ??
    controllerProblem(rollout, state.served) ??
    gatewayServes(rollout, gateway.key, state.since, state.served)
  )
}

export function catalogFinding(world: World, route: ResolvedRoute, probed: Refusal | undefined): Finding {
  const spent = allowanceRefusal(world, route.key)
  if (spent) return refusedBy(spent)
  const known = world.catalog(route)
  if (probed?.reason === 'PagesMissing') return yes(probed.reason, probed.message)
  if (probed && probed.reason !== 'Listed') return refusedBy(probed)
  if (known) return yes('Listed', `${known.length} tools are known`)
  return { reason: 'ProbePending', message: 'the upstream has not been asked for its tools yet' }
}

export function routeStatus(
  world: World,
  rollout: Rollout,
  route: Stored<'ToolRoute'>,
  probed?: Refusal,
): ObjectStatus {
  const state = world.route(keyOf(route))
  if (!state) return { conditions: [] }
  const { served, refusal } = state
  const unresolved = refusal && unresolvedReasons.includes(refusal.reason) ? refusal : undefined
  const ready = routeReadiness(rollout, state, route.revision)
  const conditions = conditionsOf(route, {
    Accepted: refusal && !unresolved ? refusedBy(refusal) : yes('Accepted', 'the route is valid'),
    ResolutionFailed: unresolved ? { ...unresolved, holds: true } : no('Resolved', 'no reference is missing'),
    Ready: ready,
    Catalogued: served && catalogFinding(world, served, probed),
    Degraded: served && rollout.calls.fault(served, probed),
  })
  const status = { conditions, serverId: serverIdOf(route), gateway: gatewayKeyOf(route) }
  if (!served) return status

  // Once a route has served, its URL stays through passing faults and pending changes.
  const reached = rollout.gateways.reached(served.gateway.key)?.through ?? 0
  const hasServed = ready.holds || (reached >= state.servedSince && rollout.writtenThrough(state.servedSince))
  const { publicUrl, signIn } = served.gateway.access
  return {
    ...status,
    url: hasServed ? gatewayUrl(rollout, served.gateway.key) + routePath(route) : undefined,
    ...(hasServed && publicUrl && { publicUrl: publicUrl + routePath(route), signIn }),
    ...(served.traffic?.rateLimits && { rateLimits: served.traffic.rateLimits }),
    awaitingApproval: (served.pinTools && awaitingApproval(world, served).length) || undefined,
    ...toolNames(world, served),
  }
}
