import type { ResolvedRoute, RouteConfig } from '@toolplane/model'
import { hostOf, MultiMap, maskUrl, serverPath, someOf } from '@toolplane/model'
import { difference, groupBy, once } from 'es-toolkit'
import type { Sides } from './access-change.ts'
import { type FieldGains, gainsBy, nothing } from './field-gains.ts'
import { tokenGains } from './token-gains.ts'
import { trafficGains } from './traffic-gains.ts'

const receives = ({ upstream }: RouteConfig, what: string) => `${hostOf(upstream.url)} will receive ${what}`

const withScopes = ({ scopes }: { scopes?: string[] }) => (scopes ? ` with scopes ${someOf(scopes)}` : '')

const tlsGains: FieldGains<NonNullable<RouteConfig['tls']>> = {
  ca: () => 'the holders of other certificates will be able to answer as the upstream',
  caCredential: (was, is) => tlsGains.ca(was, is),
  clientCertificate: (_, { clientCertificate }) =>
    clientCertificate && `callers will act with the client certificate ${clientCertificate.name}`,
}

const configGains: FieldGains<RouteConfig> = {
  serverId: (_, is) => `callers of ${serverPath(is.serverId)} will reach this route`,
  upstream: (_, is) => `callers will reach ${maskUrl(is.upstream.url)}, with whatever tools it has`,
  forwardBearer: (_, is) => is.forwardBearer && receives(is, "callers' bearers"),
  bearerFrom: (_, is) => is.bearerFrom && receives(is, `callers' header ${is.bearerFrom}`),
  forwardHeaders: (was, is) =>
    difference(is.forwardHeaders ?? [], was.forwardHeaders ?? []).map((header) =>
      receives(is, `callers' header ${header}`),
    ),
  credential: (_, is) =>
    is.credential && `${receives(is, `the credential ${is.credential.name}`)}, and callers will act with it`,
  exchange: (_, is) =>
    is.exchange &&
    receives(is, `tokens in callers' names for audience ${is.exchange.audience}${withScopes(is.exchange)}`),
  oauth: (_, is) =>
    !is.oauth
      ? 'callers will need no linked account'
      : `${receives(is, `the tokens of accounts linked at ${maskUrl(is.oauth.issuer)}${withScopes(is.oauth)}`)}, and people and their agents will act with them`,
  tls: (was, is) => gainsBy(tlsGains, was.tls ?? {}, is.tls ?? {}, undefined),
  // The first two make it the same route, and the last follows from the rest.
  namespace: nothing,
  name: nothing,
  fingerprint: nothing,
}

/** Another upstream has received nothing yet, so all that it is sent is news. */
function baseline(was: RouteConfig, { upstream }: RouteConfig): RouteConfig {
  const { namespace, name, serverId, fingerprint } = was
  return was.upstream.url === upstream.url
    ? was
    : { namespace, name, serverId, fingerprint, upstream: was.upstream, forwardBearer: false }
}

const resolvedGains: FieldGains<ResolvedRoute> = {
  config: (was, is) => gainsBy(configGains, baseline(was.config, is.config), is.config, undefined),
  traffic: (was, is) => gainsBy(trafficGains, was.traffic ?? {}, is.traffic ?? {}, undefined),
  key: nothing,
  // Compared below, once for all the routes that share it.
  gateway: nothing,
  // These open tools, which are compared one by one.
  filter: nothing,
  pinTools: (was) => was.pinTools && "prompts and the server's instructions will pass without approval",
}

/** What the settings of routes that stay served open, to their callers or their upstreams. */
export function* routeGains(routes: Sides[]): Generator<string> {
  const staying = routes.flatMap(([{ route: was }, after]) =>
    was && after.route && was !== after.route && after.holders().length > 0
      ? { was, is: after.route, after }
      : [],
  )
  const opened = new MultiMap<string>()
  for (const group of Object.values(
    groupBy(staying, ({ was, is }) => `${was.gateway.key} ${is.gateway.key}`),
  )) {
    const [{ was, is }] = group as [(typeof group)[number]]
    const holders = once(() => new Set(group.flatMap(({ after }) => after.holders())))
    const on = `on ${someOf(group.map(({ is }) => is.key))}`
    if (was.gateway.key !== is.gateway.key) yield `${on}, callers will come through gateway ${is.gateway.key}`
    const isGranted = (agent: string) => holders().has(`agent:${agent}`)
    for (const gain of tokenGains(was.gateway.access, is.gateway.access, isGranted)) yield `${on}, ${gain}`
  }
  for (const { was, is } of staying) {
    // A gateway can be large, and is not compared again for each route.
    for (const gain of gainsBy(resolvedGains, { ...was, gateway: is.gateway }, is, undefined))
      opened.add(gain, is.key)
  }
  for (const gain of opened.keys()) yield `on ${someOf([...opened.get(gain)])}, ${gain}`
}
