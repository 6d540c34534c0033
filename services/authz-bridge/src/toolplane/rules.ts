import { agentObject, type DecisionReason, entryObject, mcpObject, wholeRouteEntry } from '@toolplane/model'
import { checksOf, type KeyedCheck, type Requirement, refusal } from '../decision/requirements.ts'
import type { Question } from './question.ts'

export type Rule = Requirement<DecisionReason>

/** What a request takes: any grant on the route, a grant of all of it, or a grant of one tool. */
export type Need = 'session' | 'list' | 'other' | { tool: string }

/** How to put a question to OpenFGA, which depends on whether the index is at hand. */
export interface Terms {
  /** The fingerprint is current and no one is blocked. */
  admission: Rule[]
  /** The caller's checks, with the groups that count for the route. */
  onRoute: ReturnType<typeof checksOf>
  /** The same for the agent. Absent if no one is granted its use. */
  onAgent?: ReturnType<typeof checksOf>
  /** The checks of which the caller, and its agent, must pass one; or why the tool is hidden. */
  tool(name: string): { caller: KeyedCheck[]; agent: KeyedCheck[] } | 'tool_filtered' | 'tool_not_approved'
  /** A pinned route's definitions can be verified. */
  listing: Rule[]
}

/** The steps of a decision, in the order in which they refuse. */
export function rulesFor({ server, agent, exempt, problem }: Question, terms: Terms): (need: Need) => Rule[] {
  const { admission, onRoute, onAgent } = terms
  const mcp = mcpObject(server)
  const wholeRoute = onRoute('caller', mcp)
  const someTools = onRoute('tool_caller', mcp)
  const connect: Rule = { reason: 'no_route_grant', anyOf: [wholeRoute, someTools] }
  const invalid = problem === 'agent_context_invalid' ? [refusal(problem)] : []
  const actor = agent === undefined || exempt ? undefined : agentObject(agent)
  const useAgent: Rule[] = actor
    ? [{ reason: 'no_agent_grant', anyOf: onAgent ? [onAgent('user', actor)] : [] }]
    : []

  return (need) => {
    if (need === 'session') return [...admission, connect]
    if (need === 'list') return [...admission, connect, ...invalid, ...terms.listing]
    if (need === 'other') {
      const reason = 'whole_route_needed'
      const rules: Rule[] = [...admission, connect, { reason, anyOf: [wholeRoute] }, ...invalid, ...useAgent]
      if (actor)
        rules.push({ reason, anyOf: [checksOf(actor)('caller', entryObject(server, wholeRouteEntry))] })
      return rules
    }
    const tool = terms.tool(need.tool)
    if (typeof tool === 'string') return [...admission, connect, refusal(tool)]
    const rules: Rule[] = [
      ...admission,
      // A grant of the tool is a grant on the route, so the rest is asked only to name a refusal.
      { reason: 'no_route_grant', anyOf: tool.caller, fallback: connect.anyOf },
      { reason: 'no_tool_grant', anyOf: tool.caller },
    ]
    if (problem) rules.push(refusal(problem))
    if (actor) rules.push(...useAgent, { reason: 'no_agent_tool_grant', anyOf: tool.agent })
    return rules
  }
}
