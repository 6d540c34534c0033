import type { Explanation, Via } from '@toolplane/api'
import type { ContentAction, DecisionReason, GrantScope } from '@toolplane/model'
import {
  boundsFault,
  type Condition,
  conditionsFor,
  isBlocked,
  isCaller,
  kinds,
  lackedArguments,
  linkAddress,
  linkOf,
  linkRemedy,
  namesTool,
  parseSubject,
  promptsOf,
  refusalFor,
  shortHash,
  splitKey,
} from '@toolplane/model'
import { isEqual } from 'es-toolkit'
import { describeBounds, type Held, type Holding, termsIn } from './holdings.ts'
import { groupsNote } from './notes.ts'
import { type Asker, idOf, type RouteAccess } from './route-access.ts'

export interface ExplainQuestion extends Asker {
  /** With neither this nor `wholeRoute`, the question is whether the subject may connect. */
  tool?: string
  /** For a method, such as `logging/setLevel`, that takes a grant of the whole route. */
  wholeRoute?: boolean
  /** Absent: whether some call of the tool would pass. */
  arguments?: unknown
  /** In place of a tool. */
  about?: ContentAction
}

export const actionOf = ({ tool, arguments: given, about }: ExplainQuestion) =>
  tool === undefined ? about : { tool, arguments: given }

type Remedy = NonNullable<Explanation['remedy']>[number]
type ExplainedStep = Explanation['steps'][number] & { remedy?: Remedy }

const manifestOf = (kind: 'ToolGrant' | 'AgentGrant', namespace: string | undefined, spec: object) => ({
  apiVersion: kinds[kind].apiVersion,
  kind,
  metadata: { namespace, name: `allow-${shortHash(JSON.stringify(spec)).slice(0, 12)}` },
  spec,
})

type Wording = Omit<ExplainedStep, 'passed' | 'reason'> & { passed?: boolean; reason?: DecisionReason }

const grantWording = (step: string, what: string, via: Via[], remedy?: Remedy): Wording => ({
  step,
  message: `${via[0]?.grant ?? 'no grant'} gives ${what}`,
  via,
  remedy,
})

function exposureWording(access: RouteAccess, tool: string): Wording {
  const { state, entry } = access.exposure(tool)
  if (state === 'awaiting_approval') {
    const message = `the route pins its tools, and ${tool} is not approved`
    return { step: 'filter', reason: 'tool_not_approved', message }
  }
  const [does, byDefault] =
    state === 'exposed' ? ['exposes', 'nothing filters it'] : ['hides', 'no allow entry matches']
  const because = entry === undefined ? byDefault : `by "${entry}"`
  return { step: 'filter', entry, message: `the route ${does} ${tool}: ${because}` }
}

/** Why grants that name a tool do not give it. */
function leftOutBy(access: RouteAccess, holdings: Holding[], name: string): string[] {
  const tool = access.factsOf(name)
  return holdings.flatMap(({ grant, terms }) => {
    if (!terms || !namesTool(terms, name)) return []
    if (!tool) return `${grant} covers only catalogued tools`
    if (terms.readOnly && !tool.readOnly) return `${grant} covers only read-only tools`
    return `${grant} has a rule on ${lackedArguments(terms, tool).join(' and ')}, which the tool does not declare`
  })
}

/** The rules that a suggested grant must keep, lest it undo those that its holder has. Nothing if it cannot keep them. */
function rulesToKeep(
  access: RouteAccess,
  holdings: Holding[],
  { tool, arguments: given }: ExplainQuestion,
): GrantScope | undefined {
  if (tool === undefined) return {}
  const facts = access.factsOf(tool)
  const ruled = termsIn(holdings).filter((terms) => terms.arguments)
  const declared = ruled.filter((terms) => facts && lackedArguments(terms, facts).length === 0)
  if (declared.length === 0) return ruled.some((terms) => namesTool(terms, tool)) ? undefined : {}
  const call = { tool, arguments: isEqual(given, {}) ? undefined : given }
  const kept = declared.find((terms) => !boundsFault({ own: [terms], declared: facts?.arguments }, call))
  return kept && { arguments: kept.arguments }
}

/** Nothing unless narrow grants alone give what is asked for. */
function boundsWording(access: RouteAccess, question: ExplainQuestion, held: Held): Wording | undefined {
  const action = actionOf(question)
  const bounds = action && access.bounds(held, action)
  if (!bounds) return undefined
  const fault = boundsFault(bounds, action)?.replace(/^T(.*)\.$/s, 't$1')
  return 'tool' in action
    ? { step: 'arguments', message: fault ?? `it is allowed only with ${describeBounds(bounds)}` }
    : { step: action.content, message: fault ?? `it is among the granted ${action.content}` }
}

/** Nothing for a route that takes no linked accounts, or for a subject that stands for many callers. */
function linkWording({ moment: { world }, route, key }: RouteAccess, subject: string): Wording | undefined {
  if (!route?.config.oauth || !isCaller(subject)) return undefined
  const step = 'account'
  if (linkOf(world, route, subject)) return { step, message: `${subject} has linked an account` }
  const message =
    parseSubject(subject)?.type === 'user'
      ? `${subject} has linked no account. ${linkRemedy(key, linkAddress(world.objects, key))}`
      : 'the route needs a linked account, which only a person can have'
  return { step, passed: false, message }
}

/** Says what settles a condition. Nothing for one that only a bridge can judge. */
function wordingOf(
  condition: Condition,
  access: RouteAccess,
  question: ExplainQuestion,
  held: Held,
): Wording | undefined {
  const { subject, agent, tool, about } = question
  const { key, moment } = access
  const actor = `agent:${agent}`
  const { namespace, name } = splitKey(key)
  // A grant cannot escape a star, and `?` is the narrowest entry that matches one.
  const asEntry = (text: string) => text.replaceAll('*', '?')
  const tools = tool === undefined ? undefined : [asEntry(tool)]
  const scope = about?.names ? { [about.content]: about.names.map(asEntry) } : { tools }
  const grantTo = (who: string, rules?: GrantScope) =>
    manifestOf('ToolGrant', namespace, { route: name, subjects: [who], ...scope, ...rules })
  const toolGrant = (step: string, who: string, holdings: Holding[] = []) => {
    const action = actionOf(question)
    const via = access.covering(
      holdings.filter(({ entries }) => action || !entries),
      action,
    )
    const causes = tool !== undefined && via.length === 0 ? leftOutBy(access, holdings, tool) : []
    const what = [`${who} ${tool ?? about?.content ?? 'the whole route'}`, ...causes].join('; ')
    const rules = via.length === 0 ? rulesToKeep(access, holdings, question) : undefined
    return grantWording(step, what, via, rules && grantTo(who, rules))
  }
  switch (condition) {
    case 'served': {
      const unserved = moment.world.route(key)?.refusal?.reason ?? 'RouteNotFound'
      return {
        step: 'route',
        message: access.route ? `${key} is served` : `${key} is not served (${unserved})`,
      }
    }
    case 'unblocked': {
      const blocked = access.blocked(subject)
        ? subject
        : agent !== undefined && isBlocked(moment.world.objects, actor) && actor
      return { step: 'block', message: blocked ? `a Block names ${blocked}` : 'no Block applies' }
    }
    case 'routeGranted':
      return grantWording(
        'route-grant',
        `${subject} access to ${key}`,
        access.covering(held.own),
        grantTo(subject),
      )
    case 'toolExposed':
      return exposureWording(access, tool ?? '')
    case 'wholeRouteGranted':
    case 'toolGranted':
      return toolGrant('tool-grant', subject, held.own)
    case 'agentUsable': {
      const remedy = manifestOf('AgentGrant', undefined, { agent, subjects: [subject] })
      return grantWording('agent-use', `${subject} the use of ${actor}`, held.use, remedy)
    }
    case 'agentWholeRouteGranted':
    case 'agentToolGranted':
      return toolGrant('agent-tool-grant', actor, held.agents)
    case 'argumentsAllowed':
    case 'contentNamed':
      return boundsWording(access, question, held)
    case 'accountLinked':
      return linkWording(access, subject)
    case 'promptApproved': {
      const [prompt] = promptsOf(about) ?? []
      if (prompt === undefined || !access.route?.pinTools) return undefined
      const is = access.meets(condition, question, held, about) ? 'is' : 'is not'
      return { step: 'pins', message: `the route is pinned, and the prompt ${prompt} ${is} approved` }
    }
    case 'pinsKnown':
    case 'contextValid':
    case 'contextGiven':
      return undefined
  }
}

function* stepsOf(access: RouteAccess, question: ExplainQuestion): Generator<ExplainedStep> {
  const { subject, tool, wholeRoute, about } = question
  // An agent never connects by itself, so a question about one is about its own grants alone.
  const isAgent = idOf('agent', subject) !== undefined
  const withoutTool = wholeRoute || about || isAgent ? 'other' : 'session'
  const held = access.held(question)
  for (const condition of conditionsFor(tool === undefined ? withoutTool : 'call', !!held.agents)) {
    const wording = wordingOf(condition, access, question, held)
    if (!wording || (isAgent && condition === 'routeGranted')) continue
    const passed = access.meets(condition, question, held, actionOf(question))
    const reason = refusalFor[isAgent && condition === 'toolGranted' ? 'agentToolGranted' : condition]
    yield { passed, reason, ...wording }
    if (!passed && (condition === 'served' || condition === 'toolExposed')) return
    if (condition === 'served' && !access.admits(subject))
      yield { step: 'token', passed: false, reason: 'no_identity', message: 'the gateway requires a token' }
  }
}

/** It goes on past the first refusal, so that one answer shows all that is missing. */
export function explain(access: RouteAccess, question: ExplainQuestion): Explanation {
  const steps = [...stepsOf(access, question)]
  const failed = steps.filter(({ passed }) => !passed)
  // Only the person can link, and that need not hold up their grants.
  const ungranted = failed.filter(({ reason }) => reason !== 'account_not_linked')
  const remedies = new Map(ungranted.map(({ remedy }) => [JSON.stringify(remedy), remedy as Remedy]))
  const curable = ungranted.length > 0 && ungranted.every(({ remedy }) => remedy)
  const groupsMayHelp = curable && !question.groups && access.grantsToGroups()
  return {
    allowed: failed.length === 0,
    reason: failed[0]?.reason ?? 'allowed',
    steps: steps.map(({ remedy: _, ...step }) => step),
    remedy: curable ? [...remedies.values()] : undefined,
    revision: access.moment.world.revision,
    notes: groupsMayHelp ? [groupsNote] : [],
  }
}
