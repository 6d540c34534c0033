// No schemas here: a client command must start without loading them.

export const agenticLayerApi = 'runtime.agentic-layer.ai/v1alpha1'
export const toolplaneApi = 'toolplane.dev/v1alpha1'

export const kinds = {
  ToolRoute: { apiVersion: agenticLayerApi, plural: 'toolroutes', namespaced: true },
  ToolServer: { apiVersion: agenticLayerApi, plural: 'toolservers', namespaced: true },
  ToolGateway: { apiVersion: agenticLayerApi, plural: 'toolgateways', namespaced: true },
  RoutePolicy: { apiVersion: toolplaneApi, plural: 'routepolicies', namespaced: true },
  GatewayPolicy: { apiVersion: toolplaneApi, plural: 'gatewaypolicies', namespaced: true },
  ToolGrant: { apiVersion: toolplaneApi, plural: 'toolgrants', namespaced: true },
  AgentGrant: { apiVersion: toolplaneApi, plural: 'agentgrants', namespaced: false },
  Team: { apiVersion: toolplaneApi, plural: 'teams', namespaced: false },
  Block: { apiVersion: toolplaneApi, plural: 'blocks', namespaced: false },
  RoleGrant: { apiVersion: toolplaneApi, plural: 'rolegrants', namespaced: true },
  ClusterRoleGrant: { apiVersion: toolplaneApi, plural: 'clusterrolegrants', namespaced: false },
} as const

export type Kind = keyof typeof kinds

export const kindNames = Object.keys(kinds) as [Kind, ...Kind[]]

export const isKind = (name: string): name is Kind => Object.hasOwn(kinds, name)

export const defaultNamespace = 'default'
export const gatewayNamespace = 'tool-gateway'

export const managers = ['api', 'kubernetes', 'helm', 'caipe'] as const
export type Manager = (typeof managers)[number]

/** Who may use the API, from least to most. */
export const roles = ['viewer', 'editor', 'admin'] as const
export type Role = (typeof roles)[number]
