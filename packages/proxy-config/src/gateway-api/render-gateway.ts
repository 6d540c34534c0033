import { type GatewayAccess, issuersOf, shortHash } from '@toolplane/model'
import { proxyAudiences } from '../render-jwt-auth.ts'
import { frontendPolicies, renderCors } from '../render-listener.ts'
import {
  backendRef,
  bridgeRef,
  endpointOf,
  type GatewayApiObject,
  type GatewayApiSite,
  refTo,
} from './objects.ts'
import { renderDiscovery } from './render-discovery.ts'

/** Named by its URL, so that no policy of one issuer is ever given another's keys. */
const keysName = (site: GatewayApiSite, jwksUrl: string): string =>
  `${site.gateway}-jwks-${shortHash(jwksUrl).slice(0, 16)}`

export const renderProviders = (access: GatewayAccess, site: GatewayApiSite) =>
  issuersOf(access.auth).flatMap((trusted) => {
    const { issuer, jwksUrl } = trusted
    if (!jwksUrl) return []
    const remote = {
      backendRef: backendRef(keysName(site, jwksUrl)),
      jwksPath: endpointOf(jwksUrl).path,
      cacheDuration: '5m',
    }
    const audiences = proxyAudiences(trusted, access)
    return { issuer, ...(audiences && { audiences }), jwks: { remote } }
  })

function renderJwtAuthentication(access: GatewayAccess, site: GatewayApiSite) {
  const providers = renderProviders(access, site)
  return providers.length > 0 && { mode: access.auth.mode === 'jwt' ? 'Strict' : 'Optional', providers }
}

export function renderKeyBackends({ auth }: GatewayAccess, site: GatewayApiSite): GatewayApiObject[] {
  return Array.from(new Set(issuersOf(auth).flatMap(({ jwksUrl }) => jwksUrl ?? [])), (jwksUrl) => {
    const { address, tls } = endpointOf(jwksUrl)
    return { kind: 'AgentgatewayBackend', name: keysName(site, jwksUrl), spec: { static: address, ...tls } }
  })
}

const corsOf = ({ corsOrigins }: GatewayAccess) =>
  corsOrigins && { cors: { ...renderCors(corsOrigins), maxAge: 600 } }

/** How each HTTPRoute lets callers in. */
export function renderAdmission(access: GatewayAccess, site: GatewayApiSite) {
  const jwtAuthentication = renderJwtAuthentication(access, site)
  return {
    ...corsOf(access),
    ...(jwtAuthentication && { jwtAuthentication }),
  }
}

/** With no context, the bridge refuses every request. */
export const refuseAll = (site: GatewayApiSite) => ({
  backendRef: bridgeRef(site),
  failureMode: 'FailClosed',
  grpc: {},
})

/** It replaces the Gateway's extAuth, and never runs. */
export const skipBridge = (site: GatewayApiSite) => ({
  conditional: [{ condition: 'false', policy: refuseAll(site) }],
})

/** What all of a gateway's routes rest on. */
export function renderGatewayObjects(
  access: GatewayAccess | undefined,
  site: GatewayApiSite,
): GatewayApiObject[] {
  // A route's own extAuth replaces this one.
  const guard: GatewayApiObject = {
    kind: 'AgentgatewayPolicy',
    name: `${site.gateway}-ext-auth`,
    spec: {
      targetRefs: [refTo('Gateway', site.gateway)],
      frontend: frontendPolicies,
      traffic: { extAuth: refuseAll(site) },
    },
  }
  if (!access || access.auth.mode === 'none') return [guard]
  const open = { ...corsOf(access), extAuth: skipBridge(site) }
  return [guard, ...renderDiscovery(access, site, open), ...renderKeyBackends(access, site)]
}
