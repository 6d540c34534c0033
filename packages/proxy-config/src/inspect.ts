import type { ProxyConfig, ProxyJwtAuth, ProxyRoute, ProxyToolsetsRoute } from './proxy-config.ts'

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

const ownJwtAuths = (config: ProxyConfig): ProxyJwtAuth[] =>
  config.binds[0].listeners[0].routes.flatMap(
    ({ policies }) => ('jwtAuth' in policies && policies.jwtAuth) || [],
  )

/** It is shared, or with OAuth discovery the same on every route but the last. */
export const jwtAuthOf = (config: ProxyConfig): ProxyJwtAuth | undefined =>
  config.policies.at(-1)?.policy.jwtAuth ?? ownJwtAuths(config)[0]

/** That of the paths that no route has, if they have their own. */
export const notFoundJwtAuthOf = (config: ProxyConfig): ProxyJwtAuth | undefined => ownJwtAuths(config).at(-1)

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
