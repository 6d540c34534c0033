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
  parties,
  promptsOf,
  refusalFor,
  shortHash,
  splitKey,
} from '@toolplane/model'
import { compact, uniqBy } from 'es-toolkit'
import { describeBounds, type Held, type Holding } from './holdings.ts'
import { namesWildcard, scopeOfCall, scopeOfContent, scopeOfValues } from './least-scope.ts'
import { groupsNote, nameAToolNote, wildcardNote } from './notes.ts'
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

/** An agent never connects by itself, so a question about one is about its own grants alone. */
const isAboutConnecting = (question: ExplainQuestion): boolean =>
  !actionOf(question) && !question.wholeRoute && idOf('agent', question.subject) === undefined

type Remedy = NonNullable<Explanation['remedy']>[number]
type ExplainedStep = Explanation['steps'][number] & {
  /** One for each party that lacks something. It is absent where no grant would help. */
  remedies?: (Remedy | undefined)[]
}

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
  remedies: [remedy],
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

function grantTo({ key }: RouteAccess, subject: string, scope: GrantScope | undefined): Remedy | undefined {
  const { namespace, name } = splitKey(key)
  return scope && manifestOf('ToolGrant', namespace, { route: name, subjects: [subject], ...scope })
}

/** Any grant lets its holder connect, so for that there is no least one. */
function leastScope(access: RouteAccess, question: ExplainQuestion, holdings: Holding[]) {
  const action = actionOf(question)
  if (!action) return isAboutConnecting(question) ? undefined : {}
  return 'tool' in action ? scopeOfCall(access, holdings, action) : scopeOfContent(action)
}

/** Nothing unless narrow grants alone give what is asked for. */
function boundsWording(access: RouteAccess, question: ExplainQuestion, held: Held): Wording | undefined {
  const action = actionOf(question)
  const bounds = action && access.bounds(held, action)
  if (!bounds) return undefined
  const fault = boundsFault(bounds, action)?.replace(/^T(.*)\.$/s, 't$1')
  const holders = { own: question.subject, agent: `agent:${question.agent}` }
  const remedies = parties.flatMap((party) => {
    const terms = bounds[party]
    if (!terms || !boundsFault({ [party]: terms, declared: bounds.declared }, action)) return []
    const scope = 'tool' in action ? scopeOfValues(access, terms, action) : scopeOfContent(action)
    return [grantTo(access, holders[party], scope)]
  })
  return 'tool' in action
    ? { step: 'arguments', message: fault ?? `it is allowed only with ${describeBounds(bounds)}`, remedies }
    : { step: action.content, message: fault ?? `it is among the granted ${action.content}`, remedies }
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
  const toolGrant = (step: string, who: string, holdings: Holding[] = []) => {
    const action = actionOf(question)
    const via = access.covering(
      holdings.filter(({ entries }) => action || !entries),
      action,
    )
    const causes = tool !== undefined && via.length === 0 ? leftOutBy(access, holdings, tool) : []
    const what = [`${who} ${tool ?? about?.content ?? 'the whole route'}`, ...causes].join('; ')
    const scope = via.length === 0 ? leastScope(access, question, holdings) : undefined
    return grantWording(step, what, via, grantTo(access, who, scope))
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
        grantTo(access, subject, leastScope(access, question, [])),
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
  const { subject, tool } = question
  const isAgent = idOf('agent', subject) !== undefined
  const withoutTool = isAboutConnecting(question) ? 'session' : 'other'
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
  const remedies = ungranted.flatMap(({ remedies = [undefined] }) => remedies)
  const curable = remedies.length > 0 && remedies.every((remedy) => remedy !== undefined)
  const action = actionOf(question)
  const tooWide =
    curable && !!action && namesWildcard(action) && remedies.some(({ kind }) => kind === 'ToolGrant')
  const needsTool =
    isAboutConnecting(question) && ungranted.length === 1 && ungranted[0]?.reason === 'no_route_grant'
  const groupsMayHelp = (curable || needsTool) && !question.groups && access.grantsToGroups()
  return {
    allowed: failed.length === 0,
    reason: failed[0]?.reason ?? 'allowed',
    steps: steps.map(({ remedies: _, ...step }) => step),
    remedy: curable && !tooWide ? uniqBy(remedies, (remedy) => JSON.stringify(remedy)) : undefined,
    revision: access.moment.world.revision,
    notes: compact([needsTool && nameAToolNote, tooWide && wildcardNote, groupsMayHelp && groupsNote]),
  }
}
