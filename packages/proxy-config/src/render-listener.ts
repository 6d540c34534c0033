import { noRouteContextOf, sessionHeader } from '@toolplane/gateway-protocol'
import { type GatewayAccess, limits, type RouteTable } from '@toolplane/model'
import { discoveryFor } from './discovery.ts'
import { expressions, relayHost, resourceMetadataPath, toLiteral } from './expressions.ts'
import { plainBackend } from './plain-backend.ts'
import type { ProxyCors, ProxyJwtAuth, ProxyListener, ProxyRoute } from './proxy-config.ts'
import type { ProxySite } from './proxy-site.ts'
import { renderExtAuthz } from './render-ext-authz.ts'
import { type KeyFiles, renderJwtAuth } from './render-jwt-auth.ts'
import { renderToolsets } from './render-toolsets.ts'

type ListenerRoute = ProxyListener['routes'][number]

/** The proxy reads a JSON answer whole, and by default fails one over 2 MiB. Requests have extAuthz's own limit. */
export const frontendPolicies = { http: { maxBufferSize: limits.mcpResultBytes } }

export const renderCors = (allowOrigins: string[]): ProxyCors => ({
  allowOrigins,
  allowMethods: ['GET', 'POST', 'DELETE'],
  // MCP lets a tool name headers of its own.
  allowHeaders: ['*'],
  exposeHeaders: ['www-authenticate', 'mcp-session-id', 'mcp-protocol-version'],
  maxAge: '600s',
})

/** For every answer. A client that followed an upstream's redirect would go round the gateway. */
export const guardAnswer = {
  set: {
    [sessionHeader]: expressions.sealedSession,
    ':status': expressions.status,
    'proxy-status': expressions.proxyStatus,
  },
  remove: ['location'] as ['location'],
}

/** With a public URL some paths need no token, so each route has the check, which is otherwise shared. */
export function withOwnAuth(route: ProxyRoute, access: GatewayAccess, site: KeyFiles): ProxyRoute {
  const jwtAuth = access.publicUrl && renderJwtAuth(access, site)
  return jwtAuth ? { ...route, policies: { jwtAuth, ...route.policies } } : route
}

/** A request with the relay's token matches a keyed route by one header more, and so goes there. */
function relayRoutes(host: string, routes: ProxyRoute[], jwtAuth?: ProxyJwtAuth): ProxyListener['routes'] {
  const toRelay = {
    policies: { ...(jwtAuth && { jwtAuth }), backendAuth: { passthrough: {} } },
    backends: plainBackend(host),
  }
  const matches = routes.flatMap((route) =>
    route.matches.flatMap(({ path, headers }) => (headers ? { path } : [])),
  )
  return [
    { name: 'stream-relay', hostnames: [relayHost], ...toRelay },
    ...(matches.length > 0 ? [{ name: 'keyed-relay' as const, matches, ...toRelay }] : []),
  ]
}

// These two answer alike for every path, so a caller with no token cannot tell which routes exist.
const metadataRoute = (bodyExpression: string): ListenerRoute => ({
  name: 'resource-metadata',
  matches: [{ path: { pathPrefix: resourceMetadataPath } }],
  policies: {
    directResponse: {
      status: 200,
      bodyExpression,
      headers: { 'content-type': expressions.jsonType },
    },
  },
})

/** Where a bridge judges tokens it does so here too, or its 401 would tell routes from other paths. */
function notFoundRoute(access: GatewayAccess, site: ProxySite, jwtAuth?: ProxyJwtAuth): ListenerRoute {
  const context = noRouteContextOf(access)
  return {
    name: 'not-found',
    matches: [{ path: { pathPrefix: '/' } }],
    policies: {
      ...(jwtAuth && { jwtAuth }),
      ...(context && { extAuthz: renderExtAuthz(context, site) }),
      directResponse: { status: 404, body: 'route not found' },
    },
  }
}

export function renderListener(
  { gateway, access }: Omit<RouteTable, 'routes'>,
  routes: ProxyRoute[],
  site: ProxySite,
): ProxyListener {
  const { relay, toolsetAddress } = site
  const listener = { name: 'mcp', protocol: 'HTTP' } as const
  if (!access) return { ...listener, routes: [] }
  const { corsOrigins } = access
  const jwtAuth = renderJwtAuth(access, site)
  // The proxy's own mcpAuthentication is not used: it also relays client registrations to the issuer, from the
  // gateway's address.
  const discovery = discoveryFor(access)
  const ownAuth = discovery && jwtAuth
  const metadata = {
    ...discovery?.literals,
    ...(relay && { relayToken: toLiteral(relay.token) }),
  }
  const challenge = jwtAuth && {
    'www-authenticate': discovery?.challenge ?? expressions.plainChallenge,
  }
  return {
    ...listener,
    policies: {
      ...(corsOrigins && { cors: renderCors(corsOrigins) }),
      transformations: {
        request: { metadata, ...(relay && { set: { ':authority': expressions.toRelay } }) },
        response: { ...guardAnswer, set: { ...guardAnswer.set, ...challenge } },
      },
    },
    routes: [
      ...routes,
      ...(relay ? relayRoutes(relay.address, routes, ownAuth) : []),
      ...(toolsetAddress ? [renderToolsets(gateway, toolsetAddress, ownAuth)] : []),
      ...(discovery ? [metadataRoute(discovery.document)] : []),
      ...(jwtAuth ? [notFoundRoute(access, site, ownAuth)] : []),
    ],
  }
}
