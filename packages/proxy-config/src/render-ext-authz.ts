import {
  callerMetadataKey,
  claimsMetadataKey,
  encodeRouteContext,
  type RouteContext,
} from '@toolplane/gateway-protocol'
import { limits } from '@toolplane/model'
import { expressions } from './expressions.ts'
import { bridgeTimeoutSeconds, type ProxyExtAuthz } from './proxy-config.ts'
import type { ProxySite } from './proxy-site.ts'

/** What the proxy adds to each request that it asks about. `claims` is the expression that gives them. */
export const toldToBridge = <Claims extends string>(context: RouteContext, claims: Claims) => ({
  context: encodeRouteContext(context),
  metadata: {
    [claimsMetadataKey]: claims,
    ...(context.auth === 'optional' && { [callerMetadataKey]: expressions.caller }),
  },
})

export const renderExtAuthz = (context: RouteContext, site: ProxySite): ProxyExtAuthz => ({
  host: site.bridgeAddress,
  failureMode: { denyWithStatus: 403 },
  policies: { http: { requestTimeout: `${site.bridgeTimeoutSeconds ?? bridgeTimeoutSeconds}s` } },
  includeRequestBody: { maxRequestBytes: limits.mcpBodyBytes, allowPartialMessage: false, packAsBytes: true },
  protocol: { grpc: toldToBridge(context, expressions.claims) },
})
