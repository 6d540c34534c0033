import type { GatewayAccess } from '@toolplane/model'
import { discoveryFor } from '../discovery.ts'
import { expressions, resourceMetadataPath } from '../expressions.ts'
import { type GatewayApiObject, type GatewayApiSite, refTo } from './objects.ts'

/** The challenge of each 401 and, with a public URL, the route that it names. `open` is what lets anyone in there. */
export function renderDiscovery(
  access: GatewayAccess,
  site: GatewayApiSite,
  open: object,
): GatewayApiObject[] {
  const discovery = discoveryFor(access)
  const gateway = refTo('Gateway', site.gateway)
  // A route's own transformation does not run for a request whose token is refused.
  const transformation = {
    ...(discovery && { request: { metadata: discovery.literals } }),
    response: {
      set: [{ name: 'www-authenticate', value: discovery?.challenge ?? expressions.plainChallenge }],
    },
  }
  const challenge: GatewayApiObject = {
    kind: 'AgentgatewayPolicy',
    name: `${site.gateway}-challenge`,
    spec: { targetRefs: [gateway], traffic: { phase: 'PreRouting', transformation } },
  }
  if (!discovery) return [challenge]
  const name = `${site.gateway}-discovery`
  const directResponse = {
    status: 200,
    bodyExpression: discovery.document,
    headers: [{ name: 'content-type', value: expressions.jsonType }],
  }
  const rule = { matches: [{ path: { type: 'PathPrefix', value: resourceMetadataPath } }] }
  return [
    challenge,
    {
      kind: 'AgentgatewayPolicy',
      name,
      spec: { targetRefs: [refTo('HTTPRoute', name)], traffic: { ...open, directResponse } },
    },
    { kind: 'HTTPRoute', name, spec: { parentRefs: [gateway], rules: [rule] } },
  ]
}
