import {
  type Action,
  agentObject,
  type Caller,
  type Condition,
  type ContentAction,
  classOfAction,
  conditionsFor,
  type DecisionReason,
  entryObject,
  type IndexedTerms,
  mcpObject,
  promptsOf,
  refusalFor,
  type Terms,
  type ToolAction,
  toolOf,
  wholeRouteEntry,
} from '@toolplane/model'
import { checksOf, type KeyedCheck, type Requirement } from './requirements.ts'

/** Who is asking, on which route. All of it has been verified. */
export interface Question {
  server: string
  fingerprint: string
  caller: Caller
  agent?: string
  /** The agent is known, so a Block holds, but it needs no grants. */
  exempt?: boolean
  /** The route takes linked accounts. The gateway says so, and the fingerprint covers it. */
  needsLink?: true
  problem?: 'agent_context_missing' | 'agent_context_invalid'
}

/** A condition as checks, or as its answer if that is known. A reason is a refusal. */
export type Test = boolean | DecisionReason | Partial<Requirement<DecisionReason>>

/** What differs between a bridge that has the index at hand and one that has only OpenFGA. */
export interface Lookups extends Record<'served' | 'unblocked' | 'pinsKnown', Test> {
  /** The caller's checks, with the groups that count for the route. */
  onRoute: ReturnType<typeof checksOf>
  /** The same for the agent. Absent if no one is granted its use. */
  onAgent?: ReturnType<typeof checksOf>
  /** The checks of which the caller, and its agent, must pass one; or why the tool is hidden. */
  tool(name: string): { caller: KeyedCheck[]; agent: KeyedCheck[] } | 'tool_filtered' | 'tool_not_approved'
  /** The narrow grants that may give a tool or some content, and the arguments that the tool declares. */
  narrow?(action: ToolAction | ContentAction): { grants: IndexedTerms[]; declared?: string[] }
}

/** The checks by which a caller, or its agent, may have something. */
export interface Ways {
  plain: KeyedCheck[]
  narrow: { check: KeyedCheck; terms: Terms }[]
}

const anyWay = ({ plain, narrow }: Ways): KeyedCheck[] =>
  narrow.length === 0 ? plain : [...plain, ...narrow.map(({ check }) => check)]

/** `agent` is absent when there is none, or it needs no grants. A reason says why the tool is hidden. */
export function waysOf(
  { server, agent, exempt }: Question,
  lookups: Lookups,
  action: ToolAction | ContentAction | 'other',
): { own: Ways; agent?: Ways; declared?: string[] } | DecisionReason {
  const asAgent = agent === undefined || exempt ? undefined : checksOf(agentObject(agent))
  const tool = toolOf(action)
  const plain =
    tool === undefined
      ? {
          caller: [lookups.onRoute('caller', mcpObject(server))],
          agent: asAgent ? [asAgent('caller', entryObject(server, wholeRouteEntry))] : [],
        }
      : lookups.tool(tool)
  if (typeof plain === 'string') return plain
  const { grants = [], declared } = (action !== 'other' && lookups.narrow?.(action)) || {}
  const narrow = (ask: Lookups['onRoute']) =>
    grants.map(({ object, terms }) => ({ check: ask('holder', object), terms }))
  return {
    own: { plain: plain.caller, narrow: narrow(lookups.onRoute) },
    agent: asAgent && { plain: plain.agent, narrow: narrow(asAgent) },
    declared,
  }
}

/** Puts the access rule's conditions as checks for OpenFGA. */
export function requirementsFor(
  question: Question,
  lookups: Lookups,
): (action: Action) => Requirement<DecisionReason>[] {
  const { server, agent, exempt, problem, needsLink } = question
  const { onRoute, onAgent } = lookups
  const anyGrant = [onRoute('caller', mcpObject(server)), onRoute('tool_caller', mcpObject(server))]
  const actor = agentObject(agent ?? '')

  function testOf(condition: Condition, action: Action, ways: ReturnType<typeof waysOf> | undefined): Test {
    const links = typeof ways === 'object' ? ways : undefined
    switch (condition) {
      case 'served':
      case 'unblocked':
      case 'pinsKnown':
        return lookups[condition]
      case 'routeGranted':
        // A grant of the tool is a grant on the route, so the rest is asked only to name a refusal.
        return links ? { anyOf: links.own.plain, fallback: anyGrant } : { anyOf: anyGrant }
      case 'toolExposed':
        return typeof ways === 'string' ? ways : true
      case 'wholeRouteGranted':
      case 'toolGranted':
        return { anyOf: links && anyWay(links.own) }
      case 'contextValid':
      case 'contextGiven':
        return problem !== refusalFor[condition]
      case 'accountLinked':
        return !needsLink || { anyOf: [onRoute('linked', mcpObject(server))] }
      case 'agentUsable':
        return { anyOf: onAgent && [onAgent('user', actor)] }
      case 'agentWholeRouteGranted':
      case 'agentToolGranted':
        return { anyOf: links?.agent && anyWay(links.agent) }
      // Which prompts are approved, only the index knows. It is asked after every cache.
      case 'promptApproved':
        if (!promptsOf(action) || typeof lookups.pinsKnown !== 'object') return true
        return { ...lookups.pinsKnown, reason: refusalFor.pinsKnown }
      // These are no questions for OpenFGA: see `Judgement`.
      case 'argumentsAllowed':
      case 'contentNamed':
        return true
    }
  }

  return (action) => {
    const ways =
      typeof action === 'object' || action === 'other' ? waysOf(question, lookups, action) : undefined
    const required: Requirement<DecisionReason>[] = []
    for (const condition of conditionsFor(classOfAction(action), agent !== undefined && !exempt)) {
      const test = testOf(condition, action, ways)
      if (test === true) continue
      const {
        reason = refusalFor[condition],
        anyOf = [],
        fallback,
        inverted,
      } = typeof test === 'string' ? { reason: test } : test || {}
      required.push({ reason, anyOf, fallback, inverted })
    }
    return required
  }
}
