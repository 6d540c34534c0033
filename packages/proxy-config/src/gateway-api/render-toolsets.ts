import { gatewayHeader, gatewayToolsetPath, type RouteTable, toolsetsPath } from '@toolplane/model'
import { type GatewayApiObject, type GatewayApiSite, refTo, serviceRef } from './objects.ts'
import { renderAdmission, skipBridge } from './render-gateway.ts'

const paths = [
  { type: 'Exact', value: gatewayToolsetPath },
  { type: 'Exact', value: `${gatewayToolsetPath}/` },
  { type: 'PathPrefix', value: toolsetsPath },
]

/** One HTTPRoute for all of a gateway's Toolsets, after its policy. */
export function renderToolsetObjects(
  { gateway, access }: Omit<RouteTable, 'routes'>,
  site: GatewayApiSite,
): GatewayApiObject[] {
  if (!access || !site.toolsets) return []
  const name = `${site.gateway}-toolsets`
  const policy = {
    targetRefs: [refTo('HTTPRoute', name)],
    traffic: {
      ...renderAdmission(access, site),
      // The bridge is asked when the call comes back for its route.
      extAuth: skipBridge(site),
      headerModifiers: { request: { set: [{ name: gatewayHeader, value: gateway }] } },
    },
    backend: { auth: { passthrough: {} }, http: { version: 'HTTP1' } },
  }
  const rule = {
    matches: paths.map((path) => ({ path })),
    backendRefs: [{ ...serviceRef(site.toolsets), weight: 1 }],
  }
  return [
    { kind: 'AgentgatewayPolicy', name, spec: policy },
    { kind: 'HTTPRoute', name, spec: { parentRefs: [refTo('Gateway', site.gateway)], rules: [rule] } },
  ]
}
