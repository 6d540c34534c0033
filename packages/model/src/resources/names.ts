export const agenticLayerApi = 'runtime.agentic-layer.ai/v1alpha1'
export const toolplaneApi = 'toolplane.dev/v1alpha1'

export const defaultNamespace = 'default'
export const gatewayNamespace = 'tool-gateway'

export const managers = ['api', 'kubernetes', 'helm', 'caipe', 'request'] as const
export type Manager = (typeof managers)[number]

/** Who may use the API, from least to most. */
export const roles = ['viewer', 'editor', 'admin'] as const
export type Role = (typeof roles)[number]

export const requestStates = ['pending', 'approved', 'denied', 'cancelled', 'lapsed'] as const
export type RequestState = (typeof requestStates)[number]
