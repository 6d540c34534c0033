import type {
  ProxyConfig,
  ProxyExtAuthz,
  ProxyJwtAuth,
  ProxyRoute,
  ProxyToolsetsRoute,
} from './proxy-config.ts'

export const markerOf = (config: ProxyConfig): string =>
  config.binds[1].listeners[0].routes[0].policies.directResponse.body

export const mcpRoutesOf = (config: ProxyConfig): ProxyRoute[] =>
  config.binds[0].listeners[0].routes.filter((route) => 'namespace' in route)

/** `host:port` */
export const relayAddressOf = (config: ProxyConfig): string | undefined =>
  config.binds[0].listeners[0].routes.find((route) => 'hostnames' in route)?.backends[0].host

export const toolsetsRouteOf = (config: ProxyConfig): ProxyToolsetsRoute | undefined =>
  config.binds[0].listeners[0].routes.find(
    (route): route is ProxyToolsetsRoute => route.name === 'toolsets' && !('namespace' in route),
  )

/** If the gateway takes tokens, these are the policies of the paths that no route has. */
const lastPoliciesOf = (config: ProxyConfig) => config.binds[0].listeners[0].routes.at(-1)?.policies

/** It is shared, or with OAuth discovery the same on every route. */
export function jwtAuthOf(config: ProxyConfig): ProxyJwtAuth | undefined {
  const last = lastPoliciesOf(config)
  return config.policies.at(-1)?.policy.jwtAuth ?? (last && 'jwtAuth' in last ? last.jwtAuth : undefined)
}

/** How a bridge is asked about the paths that no route has, if it is. */
export function notFoundAuthzOf(config: ProxyConfig): ProxyExtAuthz | undefined {
  const last = lastPoliciesOf(config)
  return last && 'directResponse' in last && 'extAuthz' in last ? last.extAuthz : undefined
}

/** The issuers that the proxy takes tokens of, the main one first. */
export const providersOf = (auth: ProxyJwtAuth | undefined) =>
  auth && 'providers' in auth ? auth.providers : auth ? [auth] : []

/** The tokens and certificates that the proxy reads with this config. */
export function credentialFilesOf(config: ProxyConfig): Set<string> {
  return new Set(
    mcpRoutesOf(config).flatMap(({ policies: { backendAuth }, backends }) => [
      ...(backendAuth && 'key' in backendAuth ? [backendAuth.key.value.file] : []),
      ...Object.values(backends[0].mcp.targets[0].policies?.backendTLS ?? {}),
    ]),
  )
}

/** What a route does to each request and answer, besides taking a new body from the bridge. */
export const transformationsOf = (route: ProxyRoute) => route.policies.transformations?.conditional[1]
