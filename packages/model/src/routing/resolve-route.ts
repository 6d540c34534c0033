import type { ToolFilter } from '../filter.ts'
import { keyOf, type Stored } from '../resources/stored.ts'
import type { TrafficPolicy } from '../resources/traffic.ts'
import type { ObjectIndex } from '../state/object-index.ts'
import { routeFingerprint } from './fingerprint.ts'
import { beyondRoutingMode } from './gateway-api-limits.ts'
import { hostAllowed, hostOf, refusedAddress } from './hosts.ts'
import { idsClaimed } from './paths.ts'
import { serverIdOf } from './references.ts'
import {
  type GatewayAt,
  gatewayFor,
  type Resolution,
  type ResolvedGateway,
  refused,
} from './resolve-gateway.ts'
import { resolveIdentity } from './resolve-identity.ts'
import { resolveSecurity } from './resolve-security.ts'
import { resolveUpstream } from './resolve-upstream.ts'
import type { RouteConfig } from './route-table.ts'

export interface ResolvedRoute {
  key: string
  gateway: ResolvedGateway
  config: RouteConfig
  filter: ToolFilter
  pinTools: boolean
  /** Absent when it has no rate limit, and logs nothing more. */
  traffic?: TrafficPolicy
}

const claimedEarlier = (one: Stored<'ToolRoute'>, other: Stored<'ToolRoute'>): boolean => {
  const leadIn = (field: 'since' | 'rank') => (other.claim?.[field] ?? 0) - (one.claim?.[field] ?? 0)
  const lead = leadIn('since') || leadIn('rank')
  return lead > 0 || (lead === 0 && keyOf(one) < keyOf(other))
}

/** A route that is not served still holds its claim, or a passing fault would hand its id to another. */
const lostClaim = (objects: ObjectIndex, route: Stored<'ToolRoute'>): string | undefined =>
  idsClaimed(route, serverIdOf(route)).find((id) =>
    [...objects.routesClaiming(id)].some((rival) => claimedEarlier(rival, route)),
  )

function trafficOf(gateway: ResolvedGateway, own: TrafficPolicy = {}): Pick<ResolvedRoute, 'traffic'> {
  const { rateLimits = gateway.rateLimits, log } = own
  const traffic = {
    ...(rateLimits?.length && { rateLimits }),
    ...((log?.arguments?.length || log?.outcome) && { log }),
  }
  return traffic.rateLimits || traffic.log ? { traffic } : {}
}

export function resolveRoute(
  objects: ObjectIndex,
  gatewayAt: GatewayAt,
  route: Stored<'ToolRoute'>,
): Resolution<ResolvedRoute> {
  const key = keyOf(route)
  const { namespace, name } = route
  if (route.withdrawn) return { refusal: route.withdrawn }
  const policy = objects.get('RoutePolicy', key)
  if (policy?.withdrawn) return refused('PolicyInvalid', `RoutePolicy ${key}: ${policy.withdrawn.message}`)

  const { served: gateway, refusal } = gatewayFor(gatewayAt, route)
  if (refusal) return { refusal }

  const lost = lostClaim(objects, route)
  if (lost)
    return refused(
      'ServerIdTaken',
      `another route claimed /mcp/${lost} first; choose another name or serverId`,
    )

  const upstream = resolveUpstream(objects, route)
  if (upstream.refusal) return upstream
  const host = hostOf(upstream.served.url)
  const seen = objects.get('ToolCatalog', key)?.spec?.resolvesLocally
  const address = refusedAddress(
    gateway.allowedUpstreams,
    host,
    seen && hostOf(seen.url) === host ? [seen.address] : [],
  )
  if (address || !hostAllowed(gateway.allowedUpstreams, host)) {
    return refused(
      'UpstreamNotAllowed',
      `${host} ${address ? `resolves to ${address}, which ` : ''}is a loopback, link-local or unspecified address, and GatewayPolicy ${gateway.key} does not list it in allowedUpstreams`,
    )
  }

  const security = resolveSecurity(gateway, namespace, upstream.served.url, policy?.spec)
  if (security.refusal) return security
  const identity = resolveIdentity({
    gateway,
    namespace,
    url: upstream.served.url,
    policy: policy?.spec ?? {},
  })
  if (identity.refusal) return identity

  const fields = {
    namespace,
    name,
    serverId: serverIdOf(route),
    upstream: upstream.served,
    ...security.served,
    ...identity.served,
  }
  const unsupported = beyondRoutingMode(gateway.access, fields)
  if (unsupported) return unsupported
  const config = { ...fields, fingerprint: routeFingerprint(gateway.accessPrint, fields) }
  const pinTools = policy?.spec?.pinTools ?? false
  return {
    served: {
      key,
      gateway,
      config,
      filter: route.spec?.toolFilter ?? {},
      pinTools,
      ...trafficOf(gateway, policy?.spec),
    },
  }
}
