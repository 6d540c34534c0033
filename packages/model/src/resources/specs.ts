import type { z } from 'zod'
import { toolGatewaySpec, toolRouteSpec, toolServerSpec } from './agentic-layer.ts'
import { agentGrantSpec, blockSpec, roleGrantSpec, teamSpec, toolGrantSpec } from './grants.ts'
import { gatewayPolicySpec, routePolicySpec } from './policies.ts'
import { requestPolicySpec } from './requests.ts'
import { toolsetSpec } from './toolset.ts'

/** Each kind's schema. The rest of what a kind is stands in `kinds.ts`, which loads without zod. */
export const specs = {
  ToolRoute: toolRouteSpec,
  ToolServer: toolServerSpec,
  ToolGateway: toolGatewaySpec,
  RoutePolicy: routePolicySpec,
  GatewayPolicy: gatewayPolicySpec,
  Toolset: toolsetSpec,
  ToolGrant: toolGrantSpec,
  RequestPolicy: requestPolicySpec,
  AgentGrant: agentGrantSpec,
  Team: teamSpec,
  Block: blockSpec,
  RoleGrant: roleGrantSpec,
  ClusterRoleGrant: roleGrantSpec,
}

export type Kind = keyof typeof specs

export type Spec<K extends Kind> = z.infer<(typeof specs)[K]>
