import type { RouteContext } from '@toolplane/gateway-protocol'
import { agentClientKeys, type Caller, contextNamesOf } from '@toolplane/model'
import type { ContextVerifier } from './agent-context.ts'

export type AgentRules = Pick<RouteContext, 'auth' | 'agentContext' | 'agentClients'>

export interface ActingAgent {
  agent?: string
  /** The agent is known, so a Block holds, but it needs no grants. */
  exempt?: boolean
  problem?: 'agent_context_missing' | 'agent_context_invalid'
}

/** The agent whose OAuth client the token was issued to, or whose service account it is. */
export const tokenAgentOf = (caller: Caller, { agentClients }: AgentRules): string | undefined =>
  agentClients.size > 0
    ? agentClientKeys(caller)
        .map((key) => agentClients.get(key))
        .find(Boolean)
    : undefined

/** Who acts for the caller. */
export function readAgent(
  headers: Record<string, string>,
  route: AgentRules,
  caller: Caller,
  verify: ContextVerifier | undefined,
): ActingAgent {
  const context = verify?.(headers, contextNamesOf(caller), Date.now())
  const signed = typeof context === 'object' ? context : undefined
  const signedAgent = signed?.kind === 'dynamic' ? signed.agent_id : undefined
  if (route.auth === 'none') return { agent: signedAgent, exempt: true }

  const agent = tokenAgentOf(caller, route) ?? signedAgent
  // Whoever held an unbound `local` context could shed their agent with it.
  const unbound = signed?.kind === 'local' && signed.sub === undefined
  if (context === 'invalid' || unbound || (signedAgent !== undefined && signedAgent !== agent)) {
    return { agent, problem: 'agent_context_invalid' }
  }
  const missing = context === 'missing' && agent === undefined && route.agentContext === 'required'
  return missing ? { problem: 'agent_context_missing' } : { agent }
}
