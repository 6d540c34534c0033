import type { RoutePolicySpec } from '../resources/policies.ts'
import type { AudienceSpec, ClientSecretSpec } from '../resources/upstream-identity.ts'
import { someOf } from '../some-of.ts'
import { clientSecretFile, clientSecretKey } from './credentials.ts'
import { clusterLocalHosts, hostListed, hostOf, isHttpsOrLoopback, loopbackHosts } from './hosts.ts'
import { isOwnAudience, isOwnScope } from './own-audiences.ts'
import { type Resolution, type ResolvedGateway, refused } from './resolve-gateway.ts'
import type { RouteConfig } from './route-table.ts'

type Identity = Pick<RouteConfig, 'exchange' | 'oauth'>

interface Asking {
  gateway: ResolvedGateway
  namespace: string
  url: string
  policy: RoutePolicySpec
}

const modes = {
  exchange: { field: 'audience', list: 'tokenExchange.audiences', reason: 'AudienceNotAllowed' },
  oauth: {
    field: 'authorizationServer',
    list: 'authorizationServers',
    reason: 'AuthorizationServerNotAllowed',
  },
} as const

const isInside = ({ trustedUpstreams }: ResolvedGateway, url: string): boolean =>
  [trustedUpstreams, clusterLocalHosts, loopbackHosts].some((hosts) => hostListed(hosts, hostOf(url)))

/** The admin's entry that a route names, or else the only one for its namespace and host. */
function entryFor<Entry extends AudienceSpec>(
  mode: keyof typeof modes,
  { gateway, namespace, url, policy: { upstreamAuth, tls } }: Asking,
  entries: Entry[] = [],
): Resolution<Entry> {
  const { field, list, reason } = modes[mode]
  const [host, named, policy] = [hostOf(url), upstreamAuth?.[field], `GatewayPolicy ${gateway.key}`]
  const fitting = entries.filter(
    ({ name, namespaces, hosts }) =>
      (named ?? name) === name && namespaces.includes(namespace) && hostListed(hosts, host),
  )
  const [entry, other] = fitting
  // One answer whatever is amiss, so that a tenant learns nothing of other tenants' entries.
  if (!entry) {
    const which = named ? `entry named ${named}` : 'entry'
    return refused(reason, `${list} of ${policy} has no ${which} for namespace ${namespace} and host ${host}`)
  }
  if (other) {
    const names = someOf(fitting.map(({ name }) => name))
    return refused('PolicyInvalid', `set upstreamAuth.${field} to one of ${names}`)
  }
  // The admin chose the host. Without this, the route's author would choose who may pose as it.
  const secure = url.startsWith('https:')
  if ((!secure || tls?.ca) && !entry.allowInsecure && !isInside(gateway, url)) {
    const how = secure ? "under a route's own CA; use tls.caCredential" : 'over plain HTTP; use https'
    return refused(
      reason,
      `callers' tokens are not sent ${how}, or give ${entry.name} allowInsecure in ${policy}`,
    )
  }
  const own = gateway.ownAudiences
  const audience = mode === 'exchange' ? entry.name : url
  if (!own || isOwnAudience(own, audience) || entry.scopes?.some((scope) => isOwnScope(own, scope))) {
    return refused(
      reason,
      `a token for ${entry.name} would work at a gateway or the API; give the upstream an audience of its own`,
    )
  }
  return { served: entry }
}

const secretOf = (secret: ClientSecretSpec) => ({
  secretFile: clientSecretFile(secret),
  ...(secret.name && { secretRef: { name: secret.name, key: secret.key ?? clientSecretKey } }),
})

function resolveExchange(asking: Asking): Resolution<Identity> {
  const { key, tokenExchange } = asking.gateway
  if (!tokenExchange) return refused(modes.exchange.reason, `GatewayPolicy ${key} has no tokenExchange`)
  const { served: entry, refusal } = entryFor('exchange', asking, tokenExchange.audiences)
  if (refusal) return { refusal }
  const { grant = 'token-exchange', tokenUrl, client } = tokenExchange
  const scopes = entry.scopes ?? (grant === 'on-behalf-of' ? [`${entry.name}/.default`] : undefined)
  const exchange = {
    grant,
    audience: entry.name,
    ...(scopes && { scopes }),
    ...(tokenUrl && { tokenUrl }),
    client: { id: client.id, ...secretOf(client.secret) },
  }
  return { served: { exchange } }
}

function resolveOauth(asking: Asking): Resolution<Identity> {
  const { gateway } = asking
  const { served: entry, refusal } = entryFor('oauth', asking, gateway.authorizationServers)
  if (refusal) return { refusal }
  const { name, issuer, scopes, client } = entry
  if (!isHttpsOrLoopback(issuer))
    return refused(modes.oauth.reason, `the issuer of ${name} in GatewayPolicy ${gateway.key} must use https`)
  const oauth = {
    issuer,
    ...(scopes && { scopes }),
    ...(client && {
      client: { id: client.id, ...(client.secret && { secretFile: clientSecretFile(client.secret) }) },
    }),
  }
  return { served: { oauth } }
}

/** How a route gets a token of the caller's own for its upstream, if it asks for one. */
export function resolveIdentity(asking: Asking): Resolution<Identity> {
  const mode = asking.policy.upstreamAuth?.mode
  if (mode !== 'exchange' && mode !== 'oauth') return { served: {} }
  if (asking.gateway.access.auth.mode === 'none')
    return refused('PolicyInvalid', `mode ${mode} needs callers' tokens, and its gateway has auth.mode none`)
  return mode === 'exchange' ? resolveExchange(asking) : resolveOauth(asking)
}

/** Whether the upstream gets a token that was issued for it in the caller's name. */
export const usesCallersAccount = ({ exchange, oauth }: Identity): boolean => !!(exchange ?? oauth)
