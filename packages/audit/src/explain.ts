import type { Explanation, Via } from '@toolplane/api'
import type { DecisionReason } from '@toolplane/model'
import {
  type Condition,
  conditionsFor,
  isBlocked,
  kinds,
  refusalFor,
  shortHash,
  splitKey,
} from '@toolplane/model'
import { groupsNote } from './notes.ts'
import { type Asker, type Held, type Holding, idOf, type RouteAccess } from './route-access.ts'

export interface ExplainQuestion extends Asker {
  /** With neither this nor `wholeRoute`, the question is whether the subject may connect. */
  tool?: string
  /** For a method, such as `resources/read`, that takes a grant of the whole route. */
  wholeRoute?: boolean
}

type Remedy = NonNullable<Explanation['remedy']>[number]
type ExplainedStep = Explanation['steps'][number] & { remedy?: Remedy }

const manifestOf = (kind: 'ToolGrant' | 'AgentGrant', namespace: string | undefined, spec: object) => ({
  apiVersion: kinds[kind].apiVersion,
  kind,
  metadata: { namespace, name: `allow-${shortHash(JSON.stringify(spec)).slice(0, 12)}` },
  spec,
})

type Wording = Omit<ExplainedStep, 'passed' | 'reason'> & { reason?: DecisionReason }

const grantWording = (step: string, what: string, via: Via[], remedy: Remedy): Wording => ({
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

/** Says what settles a condition. Nothing for one that only a bridge can judge. */
function wordingOf(
  condition: Condition,
  access: RouteAccess,
  question: ExplainQuestion,
  held: Held,
): Wording | undefined {
  const { subject, agent, tool } = question
  const { key, moment } = access
  const actor = `agent:${agent}`
  const { namespace, name } = splitKey(key)
  // A grant cannot escape a star, and `?` is the narrowest entry that matches one.
  const tools = tool === undefined ? undefined : [tool.replaceAll('*', '?')]
  const grantTo = (who: string) => manifestOf('ToolGrant', namespace, { route: name, subjects: [who], tools })
  const toolGrant = (step: string, who: string, holdings: Holding[] = []) => {
    const via = access.covering(
      holdings.filter(({ entries }) => tools || !entries),
      tool,
    )
    return grantWording(step, `${who} ${tool ?? 'the whole route'}`, via, grantTo(who))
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
    case 'pinsKnown':
    case 'contextValid':
    case 'contextGiven':
      return undefined
  }
}

function* stepsOf(access: RouteAccess, question: ExplainQuestion): Generator<ExplainedStep> {
  const { subject, tool, wholeRoute } = question
  // An agent never connects by itself, so a question about one is about its own grants alone.
  const isAgent = idOf('agent', subject) !== undefined
  const withoutTool = wholeRoute || isAgent ? 'other' : 'session'
  const held = access.held(question)
  for (const condition of conditionsFor(tool === undefined ? withoutTool : 'call', !!held.agents)) {
    const wording = wordingOf(condition, access, question, held)
    if (!wording || (isAgent && condition === 'routeGranted')) continue
    const passed = access.meets(condition, question, held, tool)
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
  const remedies = new Map(failed.map(({ remedy }) => [JSON.stringify(remedy), remedy as Remedy]))
  const curable = failed.length > 0 && failed.every(({ remedy }) => remedy)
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
