// The access rule: what a request needs. The bridge, with a lease or without, and every audit answer evaluate this.
import { difference } from 'es-toolkit'
import type { ContentAction, ToolAction } from '../terms/bounds.ts'
import type { Content } from '../terms/terms.ts'
import type { DecisionReason } from './decision-reasons.ts'

/**
 * `session` is what any client needs to connect and stay connected. `other` is prompts, resources and the rest.
 * `startup` is what clients ask about those unbidden, and may not survive being refused.
 */
export type MethodClass = 'session' | 'startup' | 'list' | 'call' | 'other'

/** A request, as far as the rule looks at it. */
export type Action = Exclude<MethodClass, 'call'> | ToolAction | ContentAction

export const notificationPrefix = 'notifications/'

/** What the decision log has in place of a JSON-RPC method, for a client's reply and for requests with no body. */
export const replyMethod = 'response'
const standIns = [replyMethod, 'GET', 'DELETE']

/** A request that took such a name would be misjudged from the log. */
export const isRequestMethod = (method: string): boolean =>
  !standIns.includes(method) && !method.startsWith(notificationPrefix)

/** Each `startup` method, with the field of its result that lists things, if it has one. */
export const startupMethods: ReadonlyMap<string, string | undefined> = new Map([
  ['prompts/list', 'prompts'],
  ['resources/list', 'resources'],
  ['resources/templates/list', 'resourceTemplates'],
  ['logging/setLevel', undefined],
])

const listChanges = ['toolsListChanged', 'promptsListChanged', 'resourcesListChanged']

export const asksForListChanges = (asked: string[]): boolean =>
  asked.every((name) => listChanges.includes(name))

/** A `subscriptions/listen` that asks for more than list changes is judged, and logged, as the method that it replaced. */
export const methodOfListen = (asked: string[]): string =>
  asksForListChanges(asked) ? 'subscriptions/listen' : 'resources/subscribe'

/** Each is judged as a call of the tool that started the task, and only the task's own caller can name it. */
export const taskMethods = ['tasks/get', 'tasks/result', 'tasks/update', 'tasks/cancel']

const sessionMethods = ['initialize', 'ping', 'server/discover', 'subscriptions/listen', ...standIns]

export const methodClasses: ReadonlyMap<string, MethodClass> = new Map([
  ...sessionMethods.map((name) => [name, 'session'] as const),
  ...[...startupMethods.keys()].map((name) => [name, 'startup'] as const),
  ['tools/list', 'list'],
  ...['tools/call', ...taskMethods].map((name) => [name, 'call'] as const),
])

export const classOfMethod = (method: string): MethodClass =>
  methodClasses.get(method) ?? (method.startsWith(notificationPrefix) ? 'session' : 'other')

/** What any client sends of its own accord says nothing of whether a grant is needed. */
export const usesGrant = (methodClass: MethodClass): boolean =>
  methodClass === 'call' || methodClass === 'other'

/** The methods that a grant of prompts, or of resources, opens. `completion/complete` can be about either. */
export function contentOfMethod(method: string): Content | undefined {
  if (/^prompts\/(list|get)$/.test(method)) return 'prompts'
  return /^resources\/(list|templates\/list|read|subscribe|unsubscribe)$/.test(method)
    ? 'resources'
    : undefined
}

/** The upstream's answer to a `startup` request is for those who may do this. Anyone else gets an empty one. */
export function toSeeStartupAnswer(method: string): Action {
  const content = contentOfMethod(method)
  return content ? { content } : 'other'
}

/** Reading a resource that is the MCP App of some tools takes any one of these. The first that passes is the use. */
export const toReadApp = (tools: string[], uri: string): Action[] => [
  ...tools.map((tool) => ({ tool })),
  { content: 'resources', names: [uri] },
]

const heardByAll = [
  ...['tools', 'prompts', 'resources'].map((listed) => `${listed}/list_changed`),
  ...['subscriptions/acknowledged', 'progress', 'cancelled', 'elicitation/complete'],
].map((name) => notificationPrefix + name)

/**
 * What it takes to be sent a message on an open stream. An upstream may tell all sessions what one has asked for.
 * News of a task does not say whose it is, so no one is sent that.
 */
export function toHear(method: string, uri?: string): Action | undefined {
  if (method === `${notificationPrefix}resources/updated` && uri !== undefined)
    return { content: 'resources', names: [uri] }
  if (method.startsWith(`${notificationPrefix}tasks`)) return undefined
  return method.startsWith(notificationPrefix) && !heardByAll.includes(method) ? 'other' : 'session'
}

export function classOfAction(action: Action): MethodClass {
  if (typeof action === 'string') return action
  return 'tool' in action ? 'call' : 'other'
}

export const toolOf = (action: Action): string | undefined =>
  typeof action === 'object' && 'tool' in action ? action.tool : undefined

/** The prompts that it names, which may be none. Nothing if it is not about prompts. */
export const promptsOf = (action: Action | undefined): string[] | undefined =>
  typeof action === 'object' && 'content' in action && action.content === 'prompts'
    ? (action.names ?? [])
    : undefined

/** Each condition, with the reason for a refusal by it. One that can fail in two ways may name the other. */
export const refusalFor = {
  /** The route is served, by the config that the gateway has. */
  served: 'unknown_route',
  /** No Block names the caller or its agent. */
  unblocked: 'blocked',
  /** The caller has some grant on the route. */
  routeGranted: 'no_route_grant',
  /** Or, for a request about prompts or resources, some of those. */
  wholeRouteGranted: 'whole_route_needed',
  /** The route's filter passes the tool, and on a pinned route it is approved. */
  toolExposed: 'tool_filtered',
  toolGranted: 'no_tool_grant',
  /** A pinned route's list can be compared with what is approved. */
  pinsKnown: 'pins_unavailable',
  /** An agent context, if there is one, is signed and is the caller's. */
  contextValid: 'agent_context_invalid',
  /** There is a context or an agent, where the gateway requires one. */
  contextGiven: 'agent_context_missing',
  /** The caller may act through the agent. */
  agentUsable: 'no_agent_grant',
  agentWholeRouteGranted: 'whole_route_needed',
  agentToolGranted: 'no_agent_tool_grant',
  /** One of the caller's grants of the tool has no rule that the arguments break, and so has one of its agent's. */
  argumentsAllowed: 'argument_not_allowed',
  /** The same for the prompt or the resources that the request names. */
  contentNamed: 'whole_route_needed',
  /** On a route with `mode: oauth`, the caller has linked an account. It follows the grants, so no one links in vain. */
  accountLinked: 'account_not_linked',
  /** On a pinned route, the prompt that the request names is approved. */
  promptApproved: 'prompt_not_approved',
} as const satisfies Record<string, DecisionReason>

export type Condition = keyof typeof refusalFor

const toConnect: Condition[] = ['served', 'unblocked', 'routeGranted']

const pastConnecting = new Set<DecisionReason>([
  ...difference(Object.keys(refusalFor) as Condition[], toConnect).map((condition) => refusalFor[condition]),
  'tool_not_approved',
  'unknown_task',
  'rate_limited',
])

/** Whether a caller who is refused for this reason is known to be allowed to connect. */
export const mayStillConnect = (reason: DecisionReason): boolean => pastConnecting.has(reason)

const toCall: Condition[] = [...toConnect, 'toolExposed', 'toolGranted', 'contextValid', 'contextGiven']
const toDoOther: Condition[] = [...toConnect, 'wholeRouteGranted', 'contextValid']

const ofCaller: Record<MethodClass, Condition[]> = {
  session: [...toConnect, 'accountLinked'],
  startup: [...toConnect, 'accountLinked'],
  list: [...toConnect, 'contextValid', 'pinsKnown', 'accountLinked'],
  call: [...toCall, 'accountLinked', 'argumentsAllowed'],
  other: [...toDoOther, 'accountLinked', 'contentNamed', 'promptApproved'],
}

/** An agent gets only what both it and its caller may do. */
const ofCallerAndAgent: Record<MethodClass, Condition[]> = {
  ...ofCaller,
  call: [...toCall, 'agentUsable', 'agentToolGranted', 'accountLinked', 'argumentsAllowed'],
  other: [
    ...toDoOther,
    'agentUsable',
    'agentWholeRouteGranted',
    'accountLinked',
    'contentNamed',
    'promptApproved',
  ],
}

/** All must hold, and the first that fails is the refusal. A list then shows the tools whose `call` would pass. */
export const conditionsFor = (methodClass: MethodClass, throughAgent: boolean): readonly Condition[] =>
  (throughAgent ? ofCallerAndAgent : ofCaller)[methodClass]
