import ipaddr from 'ipaddr.js'
import { issuersOf, type TrustedIssuer } from '../issuers.ts'
import { hostOf } from './hosts.ts'
import type { GatewayAccess, RouteConfig } from './route-table.ts'

// The lengths that agentgateway's CRDs allow.
const longest = { host: 256, path: 1024, issuer: 256 }

const unsupported = (lack: string | undefined) =>
  lack ? { refusal: { reason: 'UnsupportedInMode', message: `routingMode gateway-api ${lack}` } } : undefined

function issuerLack({ name, issuer, jwksUrl, ca, inCluster }: TrustedIssuer): string | undefined {
  if (ca || inCluster)
    return `cannot fetch keys with a CA or a pod's token; give issuer ${name} a public jwksUrl`
  if (!jwksUrl)
    return `cannot find an issuer's keys by itself; set ${name ? `the jwksUrl of issuer ${name}` : 'auth.jwksUrl'}`
  return issuer.length > longest.issuer ? `takes an issuer of up to ${longest.issuer} characters` : undefined
}

const gatewayLack = ({ auth }: GatewayAccess): string | undefined =>
  issuersOf(auth).map(issuerLack).find(Boolean)

function routeLack({
  credential,
  exchange,
  tls,
  upstream,
}: Omit<RouteConfig, 'fingerprint'>): string | undefined {
  if (credential) return "cannot present a gateway's credential to an upstream"
  if (exchange && !exchange.tokenUrl)
    return "cannot find an issuer's token endpoint; set tokenExchange.tokenUrl"
  if (exchange && !exchange.client.secretRef) return "takes the client's secret from a Secret, not a file"
  if (tls) return "cannot use a route's own CA or client certificate"
  const host = hostOf(upstream.url)
  // The proxy would pass on the caller's Host, who could so pick another virtual host.
  if (ipaddr.isValid(host)) return 'needs an upstream that is named by host name, not by address'
  const { pathname, search } = new URL(upstream.url)
  if (host.length < longest.host && pathname.length + search.length <= longest.path) return undefined
  return `takes an upstream's host and path of up to ${longest.host - 1} and ${longest.path} characters`
}

/** Refuses a gateway, or a route of it, that asks for more than the Gateway API objects can say. */
export const beyondRoutingMode = (access: GatewayAccess, route?: Omit<RouteConfig, 'fingerprint'>) =>
  access.routingMode && unsupported(route ? routeLack(route) : gatewayLack(access))
