import { z } from 'zod'
import { httpUrl, namespaceName, objectName, serverId } from '../resources/fields.ts'
import { agentContextModes } from '../resources/policies.ts'

export const gatewayAuth = z.discriminatedUnion('mode', [
  z.object({ mode: z.literal('none') }),
  z.object({
    mode: z.enum(['jwt', 'optional']),
    issuer: z.string(),
    audiences: z.array(z.string()).min(1),
    jwksUrl: z.string().optional(),
    identityClaim: z.string(),
    groupsClaim: z.string(),
  }),
])

/** How a gateway tells who is calling. */
export const gatewayAccess = z.object({
  auth: gatewayAuth,
  agentContext: z.enum(agentContextModes),
  agentClients: z.record(z.string(), z.string()),
})

export const upstream = z.object({ url: httpUrl, transport: z.enum(['http', 'sse']) })

export const plannedRoute = z.object({
  namespace: namespaceName,
  name: objectName,
  serverId,
  /** Covers every other field here, and the gateway's name and access. */
  fingerprint: z.string().regex(/^[0-9a-f]{32}$/),
  upstream,
  forwardBearer: z.boolean(),
})

/** All of a gateway's static config that is the same on every replica. */
export const gatewayPlan = z.object({
  gateway: z.string(),
  /** Absent when the gateway is deleted or unusable. It then has no routes. */
  access: gatewayAccess.optional(),
  routes: z.array(plannedRoute),
})

export type GatewayAuth = z.infer<typeof gatewayAuth>
export type GatewayAccess = z.infer<typeof gatewayAccess>
export type Upstream = z.infer<typeof upstream>
export type PlannedRoute = z.infer<typeof plannedRoute>
export type GatewayPlan = z.infer<typeof gatewayPlan>
