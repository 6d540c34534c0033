import {
  authzMetadataKey,
  callerMetadataKey,
  claimsMetadataKey,
  encodeRouteContext,
  routeContextOf,
} from '@toolplane/gateway-protocol'
import {
  agentContextHeader,
  agentSignatureHeader,
  type GatewayAccess,
  limits,
  type PlannedRoute,
  routePath,
  serverPath,
} from '@toolplane/model'
import { bridgeTimeoutSeconds, expressions, type ProxyRoute, type ProxyTarget } from './proxy-config.ts'

// With Last-Event-ID an upstream replays old answers on the GET stream, where no hook trims a tool list.
const neverForwarded = [agentContextHeader, agentSignatureHeader, 'last-event-id']

// The proxy copies every header upstream, an Authorization that it did not validate included.
const credentialHeaders = ['authorization', 'proxy-authorization', 'cookie', 'x-caipe-provider-token']

/** Given as a URL, a target would lose its query, and an IPv6 address would be looked up as a name. */
function renderTarget({ fingerprint, upstream }: PlannedRoute, url: URL): ProxyTarget {
  const secure = url.protocol === 'https:'
  const endpoint = {
    host: url.hostname.replace(/^\[|\]$/g, ''),
    port: Number(url.port || (secure ? 443 : 80)),
    path: url.pathname + url.search,
  }
  return {
    // A session id names its target, so no session can be resumed across a change of fingerprint.
    name: fingerprint,
    ...(upstream.transport === 'sse' ? { sse: endpoint } : { mcp: endpoint }),
    ...(secure && { policies: { backendTLS: {} } }),
  }
}

export function renderRoute(route: PlannedRoute, access: GatewayAccess, bridge: string): ProxyRoute {
  const url = new URL(route.upstream.url)
  return {
    // Open sessions keep their old upstream and credentials until the route's name changes.
    name: `${route.name}-${route.fingerprint}`,
    namespace: route.namespace,
    matches: [serverPath(route.serverId), routePath(route)].map((pathPrefix) => ({ path: { pathPrefix } })),
    policies: {
      extAuthz: {
        host: bridge,
        failureMode: { denyWithStatus: 403 },
        policies: { http: { requestTimeout: `${bridgeTimeoutSeconds}s` } },
        includeRequestBody: {
          maxRequestBytes: limits.mcpBodyBytes,
          allowPartialMessage: false,
          packAsBytes: true,
        },
        protocol: {
          grpc: {
            context: encodeRouteContext(routeContextOf(route, access)),
            metadata: {
              [claimsMetadataKey]: expressions.claims,
              ...(access.auth.mode === 'optional' && { [callerMetadataKey]: expressions.caller }),
            },
          },
        },
      },
      mcpGuardrails: {
        processors: [
          {
            kind: 'remote',
            host: bridge,
            failureMode: 'failClosed',
            methods: { 'tools/list': 'response' },
            metadata: { [authzMetadataKey]: expressions.authz },
          },
        ],
      },
      ...(route.forwardBearer && { backendAuth: { passthrough: {} } }),
      // Otherwise an upstream named by address gets the caller's Host, who could so pick another virtual host.
      urlRewrite: { authority: { full: url.host } },
      requestHeaderModifier: {
        remove: [...neverForwarded, ...(route.forwardBearer ? [] : credentialHeaders)],
      },
    },
    backends: [{ mcp: { statefulMode: 'stateful', targets: [renderTarget(route, url)] } }],
  }
}
