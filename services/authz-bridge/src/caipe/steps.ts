import { checksOf, type KeyedCheck, type Requirement } from '@toolplane/fga/requirements'
import type { ContextVerifier } from '@toolplane/identity/agent-context'
import { agentObject, type TupleKey, toolObject } from '@toolplane/model'
import type { Message, Unreadable } from '../request/read-message.ts'
import type { CaipeSettings } from './settings.ts'

/** Each refusal's audit code, with its message. */
export const refusals = {
  DENY_NO_TOKEN: 'missing authenticated subject',
  DENY_NO_CAPABILITY: 'denied by OpenFGA',
  DENY_AMBIGUOUS_PATH: 'path must be /mcp/<server id>',
  DENY_UNREADABLE_REQUEST: 'unreadable MCP request',
  DENY_MCP_SERVER_INVOKE: 'caller lacks MCP server invoke grant',
  DENY_NO_AGENT_CONTEXT: 'missing or invalid signed agent context',
  DENY_AGENT_USE: 'user lacks dynamic agent grant',
  DENY_AGENT_TOOL: 'dynamic agent lacks agent tool grant',
  DENY_CALLER_SEARCH: 'caller lacks Knowledge Base search access',
  DENY_CALLER_TOOL: 'caller lacks tool grant',
  DENY_PDP_UNAVAILABLE: 'OpenFGA check error',
} as const

export type Refusal = keyof typeof refusals

export interface AuditedRequirement extends Requirement<Refusal> {
  /** The tuple that its audit event names. */
  about: TupleKey
  /** The code of an event for passing it. */
  passed?: string
}

export interface CaipeRequest {
  principal: string
  /** The check that every request needs. */
  base: KeyedCheck
  path: string
  message: Message | Unreadable
  /** Absent when there is no secret. */
  readContext?: () => ReturnType<ContextVerifier>
}

/** The gateway routes on the raw path, so anything that could be decoded or folded names no server. */
const serverOf = (path: string): string | undefined =>
  /^\/mcp\/(?!\.\.?(?:[/?]|$))([\w.-]+)\/?(?:\?|$)/.exec(path)?.[1]

/** CAIPE stores names as they are. Only one that OpenFGA would refuse, or that looks escaped, is escaped. */
function toolOf(server: string, name: string): string {
  const plain = `tool:${server}/${name}`
  return plain.length > 256 || /[\p{Cc} :#%]/u.test(name) ? toolObject(server, name) : plain
}

const step = (
  reason: Refusal,
  anyOf: [KeyedCheck, ...KeyedCheck[]],
  passed?: string,
): AuditedRequirement => ({
  reason,
  anyOf,
  about: anyOf[0],
  passed,
})

export function stepsFor(settings: CaipeSettings, request: CaipeRequest): AuditedRequirement[] {
  const { base, message } = request
  const asCaller = checksOf(request.principal)
  const steps = [step('DENY_NO_CAPABILITY', [base])]
  const server = serverOf(request.path)
  if (!server) return [...steps, { reason: 'DENY_AMBIGUOUS_PATH', anyOf: [], about: base }]
  if (message.kind === 'unreadable')
    return [...steps, { reason: 'DENY_UNREADABLE_REQUEST', anyOf: [], about: base }]
  if (settings.CAIPE_RESTRICTED_MCP_SERVERS.includes(server)) {
    const invoke = asCaller('can_invoke', `mcp_server:${server}`)
    steps.push(step('DENY_MCP_SERVER_INVOKE', [invoke], 'OK_MCP_SERVER_INVOKE'))
  }
  if (message.kind !== 'call') return steps

  const toolChecks = (asUser: typeof asCaller): [KeyedCheck, KeyedCheck] => [
    asUser('can_call', toolOf(server, message.tool)),
    asUser('can_call', `tool:${server}/*`),
  ]
  const callerChecks = toolChecks(asCaller)
  const noContext: AuditedRequirement = { reason: 'DENY_NO_AGENT_CONTEXT', anyOf: [], about: callerChecks[0] }
  const context = request.readContext?.()
  if (typeof context === 'string') return [...steps, noContext]
  if (context?.kind === 'local')
    steps.push({ ...noContext, inverted: true, passed: 'OK_LOCAL_AGENT_CONTEXT' })
  else if (context) {
    const agent = agentObject(context.agent_id)
    steps.push(
      step('DENY_AGENT_USE', [asCaller('can_use', agent)]),
      step('DENY_AGENT_TOOL', toolChecks(checksOf(agent))),
    )
  }

  if (!settings.CAIPE_CALLER_TOOL_CHECK_ENABLED) return steps
  if (server !== 'knowledge-base') return [...steps, step('DENY_CALLER_TOOL', callerChecks, 'OK_CALLER_TOOL')]
  const search = asCaller('can_search', `organization:${settings.CAIPE_ORG_KEY}`)
  return [...steps, step('DENY_CALLER_SEARCH', [search], 'OK_CALLER_SEARCH')]
}
