import { authzMetadataKey, routeContextOf } from '@toolplane/gateway-protocol'
import { type GatewayAccess, limits, type RouteConfig } from '@toolplane/model'
import { expressions, toLiteral } from '../expressions.ts'
import { toldToBridge } from '../render-ext-authz.ts'
import { guardAnswer } from '../render-listener.ts'
import { pathsOf, removedHeaders, sseAnswer } from '../render-route.ts'
import { withNewBody } from '../render-shared-policies.ts'
import {
  backendRef,
  bridgeRef,
  endpointOf,
  type GatewayApiObject,
  type GatewayApiSite,
  refTo,
} from './objects.ts'
import { renderCallerToken } from './render-caller-token.ts'
import { renderAdmission } from './render-gateway.ts'

/** The CRD cannot require claims, so the proxy accepts a token with no issuer or audience. The bridge gets no caller from it. */
export const completeClaims = 'jwt.iss != null && jwt.aud != null && jwt.sub != null ? jwt : null'

/** Where a token may have no audience, the bridge judges that itself. */
const claimsFor = ({ auth }: GatewayAccess): string =>
  auth.mode !== 'none' && (auth.clientIds || auth.issuers)
    ? 'jwt.iss != null && jwt.sub != null ? jwt : null'
    : completeClaims

function backendSpec(
  { fingerprint, upstream, forwardBearer }: RouteConfig,
  site: GatewayApiSite,
  oauthTokenExchange?: object,
) {
  const { address, path, tls } = endpointOf(upstream.url)
  const protocol = upstream.transport === 'sse' ? 'SSE' : 'StreamableHTTP'
  const resultHook = {
    methods: { '*': 'Response' },
    remote: {
      backendRef: bridgeRef(site),
      failureMode: 'FailClosed',
      metadata: { [authzMetadataKey]: expressions.authz },
    },
  }
  return {
    mcp: {
      sessionRouting: 'Stateful',
      targets: [{ name: fingerprint, static: { ...address, path, protocol, ...tls } }],
    },
    // Here and not in the policy, so that the upstream is never reachable without its hook.
    policies: {
      mcp: { guardrails: { processors: [resultHook] } },
      ...(forwardBearer && { auth: { passthrough: {} } }),
      ...(oauthTokenExchange && { auth: { oauthTokenExchange } }),
    },
  }
}

function trafficOf(route: RouteConfig, access: GatewayAccess, site: GatewayApiSite) {
  const { bearerFrom, upstream } = route
  const set = { ...guardAnswer.set, ...(upstream.transport === 'sse' && sseAnswer.set) }
  const { context, metadata } = toldToBridge(routeContextOf(route, access), claimsFor(access))
  const usual = {
    ...(bearerFrom && {
      request: {
        metadata: { bearerFrom: toLiteral(bearerFrom) },
        set: [{ name: 'authorization', value: expressions.movedBearer }],
      },
    }),
    response: {
      ...guardAnswer,
      set: Object.entries(set).map(([name, value]) => ({ name, value })),
    },
  }
  return {
    ...renderAdmission(access, site),
    extAuth: {
      backendRef: bridgeRef(site),
      failureMode: 'FailClosed',
      forwardBody: { maxSize: limits.mcpBodyBytes },
      grpc: { contextExtensions: context, requestMetadata: metadata },
    },
    transformation: {
      conditional: [{ condition: expressions.hasNewBody, policy: withNewBody(usual) }, { policy: usual }],
    },
    headerModifiers: { request: { remove: removedHeaders(route) } },
  }
}

/**
 * In the order of writing. They are named by the fingerprint, since three objects cannot change as one:
 * edited in place, a new policy would for a moment open the old upstream.
 */
export function renderRouteObjects(
  route: RouteConfig,
  access: GatewayAccess,
  site: GatewayApiSite,
): GatewayApiObject[] {
  const name = `${site.gateway}-${route.fingerprint}`
  const rule = {
    matches: pathsOf(route).map((value) => ({ path: { type: 'PathPrefix', value } })),
    backendRefs: [{ ...backendRef(name), weight: 1 }],
  }
  const { objects = [], oauthTokenExchange } = renderCallerToken(name, route, site) ?? {}
  return [
    ...objects,
    { kind: 'AgentgatewayBackend', name, spec: backendSpec(route, site, oauthTokenExchange) },
    {
      kind: 'AgentgatewayPolicy',
      name,
      spec: { targetRefs: [refTo('HTTPRoute', name)], traffic: trafficOf(route, access, site) },
    },
    { kind: 'HTTPRoute', name, spec: { parentRefs: [refTo('Gateway', site.gateway)], rules: [rule] } },
  ]
}
