const gatewayApiGroup = 'gateway.networking.k8s.io'
const agentgatewayGroup = 'agentgateway.dev'

const type = <Kind extends string>(apiVersion: string, kind: Kind, plural: string) => ({
  apiVersion,
  kind,
  plural,
})

export const gatewayApiTypes = {
  Gateway: type(`${gatewayApiGroup}/v1`, 'Gateway', 'gateways'),
  HTTPRoute: type(`${gatewayApiGroup}/v1`, 'HTTPRoute', 'httproutes'),
  AgentgatewayBackend: type(`${agentgatewayGroup}/v1alpha1`, 'AgentgatewayBackend', 'agentgatewaybackends'),
  AgentgatewayPolicy: type(`${agentgatewayGroup}/v1alpha1`, 'AgentgatewayPolicy', 'agentgatewaypolicies'),
}

export type GatewayApiKind = keyof typeof gatewayApiTypes

/** Marks an object as Toolplane's, for the Gateway that it names. */
export const gatewayLabel = 'toolplane.dev/gateway'

/** Specs spell out the CRDs' defaults, so that they equal what the apiserver stores. */
export interface GatewayApiObject {
  kind: Exclude<GatewayApiKind, 'Gateway'>
  name: string
  spec: object
}

interface Service {
  host: string
  port: number
}

/** A Gateway, and the Services in its namespace. */
export interface GatewayApiSite {
  gateway: string
  /** `namespace/name` of the ToolGateway that it serves. */
  toolGateway?: string
  bridge: Service
  /** The toolset-server's, if there is one. */
  toolsets?: Service
  /** The token broker's, with the Secret that proves this gateway to it. */
  broker?: { address: Service; secret: { name: string; key: string } }
}

export const serviceRef = ({ host, port }: Service) => ({ group: '', kind: 'Service', name: host, port })

export const bridgeRef = ({ bridge }: GatewayApiSite) => serviceRef(bridge)

export const backendRef = (name: string) => ({ group: agentgatewayGroup, kind: 'AgentgatewayBackend', name })

export const refTo = (kind: 'Gateway' | 'HTTPRoute', name: string) => ({ group: gatewayApiGroup, kind, name })

export function endpointOf(text: string) {
  const url = new URL(text)
  const secure = url.protocol === 'https:'
  return {
    address: { host: url.hostname, port: Number(url.port || (secure ? 443 : 80)) },
    path: url.pathname + url.search,
    tls: secure ? { policies: { tls: {} } } : {},
  }
}
