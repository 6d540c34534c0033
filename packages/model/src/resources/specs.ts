import type { z } from 'zod'
import { toolGatewaySpec, toolRouteSpec, toolServerSpec } from './agentic-layer.ts'
import { agentGrantSpec, blockSpec, roleGrantSpec, teamSpec, toolGrantSpec } from './grants.ts'
import type { Kind } from './kind-names.ts'
import { gatewayPolicySpec, routePolicySpec } from './policies.ts'

export const specs = {
  ToolRoute: toolRouteSpec,
  ToolServer: toolServerSpec,
  ToolGateway: toolGatewaySpec,
  RoutePolicy: routePolicySpec,
  GatewayPolicy: gatewayPolicySpec,
  ToolGrant: toolGrantSpec,
  AgentGrant: agentGrantSpec,
  Team: teamSpec,
  Block: blockSpec,
  RoleGrant: roleGrantSpec,
  ClusterRoleGrant: roleGrantSpec,
} satisfies Record<Kind, z.ZodType>

export type Spec<K extends Kind> = z.infer<(typeof specs)[K]>
