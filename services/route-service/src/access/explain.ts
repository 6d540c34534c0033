import type { Decision, ExplainQuery, Note } from '@toolplane/api'
import {
  type Explanation,
  explainListedQuery,
  explainQuery,
  explanation,
  listedExplanation,
} from '@toolplane/api'
import { contentNamed, explain, findListed, loggedCall, RouteAccess, throughToolset } from '@toolplane/audit'
import { type DecisionReason, decisionReasons, someOf, splitKey } from '@toolplane/model'
import { revisionAt } from '@toolplane/store/queries/read-past'
import { z } from 'zod'
import type { Context } from '../context.ts'
import { decisionFor } from '../decision-log/visibility.ts'
import { momentFor, type PointInHistory, pointInHistory } from '../history/point-in-history.ts'
import { type Api, forRoleHolders, problems } from '../http/api.ts'
import { ApiProblem } from '../http/problems.ts'
import { defaultToolsetKey } from './default-toolset.ts'
import { createSecondOpinion } from './second-opinion.ts'
import { accessTo } from './who-and-what.ts'

/** What a question is about. */
export function targetIn(query: Pick<ExplainQuery, 'tool' | 'arguments' | 'prompt' | 'resource'>) {
  const { tool, prompt, resource } = query
  if ([tool, prompt, resource].filter((one) => one !== undefined).length > 1)
    throw new ApiProblem(400, 'invalid-request', 'give only one of tool, prompt and resource')
  if (query.arguments && tool === undefined)
    throw new ApiProblem(400, 'invalid-request', 'arguments need a tool')
  return { tool, arguments: JSON.parse(query.arguments ?? '{}'), about: contentNamed(query) }
}

const notLogged = (lacks: string[]): Note => ({
  code: 'not-logged',
  message: `the log lacks ${someOf(lacks)}, so this cannot tell all that the call needs`,
})

/** What the grants at some point say about a logged request. */
async function replay(context: Context, decision: Decision, point: PointInHistory): Promise<Explanation> {
  const { caller, route, agent } = decision
  const { revision } = point
  if (!caller || !route) return { allowed: true, reason: 'allowed', steps: [], revision, notes: [] }
  const access = new RouteAccess(await momentFor(context, point, { routes: [route], agent }), route)
  const { question, lacks } = loggedCall(access, caller, decision)
  let explained = explain(access, question)
  // Arguments that are not known are taken to fit, unless the bridge found otherwise.
  const ruled = explained.steps.find(({ step }) => step === 'arguments')
  const stillRuled = point.live ? question.arguments === undefined : ruled?.passed
  if (ruled && stillRuled && decision.reason === 'argument_not_allowed') {
    const steps = explained.steps.map((step) => (step === ruled ? { ...step, passed: false } : step))
    explained = { ...explained, allowed: false, reason: decision.reason, steps, remedy: undefined }
  }
  if (explained.allowed || lacks.length === 0) return explained
  const remedy = question.about ? undefined : explained.remedy
  return { ...explained, remedy, notes: [...explained.notes, notLogged(lacks)] }
}

/** The log has the last word: a bridge also refuses for what the request lacked, or for a failure. */
function withRecord(replayed: Explanation, decision: Decision): Explanation {
  const { allowed, reason } = decision
  if (reason === replayed.reason) return { ...replayed, decision }
  const message = allowed
    ? 'the bridge allowed it, while a change was still spreading'
    : (decisionReasons[reason as DecisionReason] ?? reason)
  const steps = [...replayed.steps, { step: 'bridge', passed: allowed, reason, message }]
  return { ...replayed, allowed, reason, steps, remedy: undefined, decision }
}

export async function explainDecision(context: Context, decision: Decision): Promise<Explanation> {
  const now = Date.parse(decision.time)
  const revision = decision.revision ?? (await revisionAt(context.database.db, new Date(now)))
  return withRecord(await replay(context, decision, { revision, now }), decision)
}

export function explainEndpoints(api: Api, context: Context): void {
  const openFga = createSecondOpinion(context)
  api.addHook('onClose', openFga.close)
  const response = { 200: explanation, ...problems }

  const schema = {
    operationId: 'explain',
    summary: 'Whether a subject may call a tool, step by step',
    querystring: explainQuery,
    response,
  }
  api.get('/v1/access/explain', { schema, config: forRoleHolders }, async ({ query, rights }) => {
    const { route, asOf, subject, agent, group: groups } = query
    const question = { subject, agent, groups, ...targetIn(query) }
    const access = await accessTo(context, rights, await pointInHistory(context, asOf), route, query.agent)
    const explained = explain(access, question)
    return asOf ? explained : { ...explained, openFga: await openFga.ask(access, question, explained) }
  })

  const listed = {
    operationId: 'explainListed',
    summary: 'The same for a tool as a Toolset names it',
    querystring: explainListedQuery,
    response: { 200: listedExplanation, ...problems },
  }
  api.get(
    '/v1/access/explain-listed',
    { schema: listed, config: forRoleHolders },
    async ({ query, rights }) => {
      const world = await context.follower.catchUp()
      const everyones = defaultToolsetKey(world)
      const { toolset = everyones, name, group: groups, ...asker } = query
      // A route's viewers may know whether it is at the address that everyone has.
      if (toolset !== everyones) rights.require('viewer', splitKey(toolset).namespace)
      const found = findListed(world, name, (namespace) => rights.can('viewer', namespace))
      if (!found)
        throw new ApiProblem(404, 'not-found', `no route that you may read has a tool listed as ${name}`)
      const question = { ...asker, groups, tool: found.tool, arguments: JSON.parse(asker.arguments ?? '{}') }
      const access = new RouteAccess({ world, now: Date.now() }, found.route)
      const direct = explain(access, question)
      const explained = throughToolset(world, toolset, found.route, direct)
      return { ...explained, ...found, openFga: await openFga.ask(access, question, direct) }
    },
  )

  const byId = {
    operationId: 'explainDecision',
    summary: 'Why a logged request was allowed or refused',
    params: z.object({ id: z.uuid() }),
    querystring: z.strictObject({
      now: z.stringbool().optional().describe("Judge the same request by today's grants."),
    }),
    response,
  }
  api.get('/v1/access/explain/:id', { schema: byId, config: forRoleHolders }, async (request) => {
    const decision = await decisionFor(context.database.db, request.rights, request.params.id)
    if (!request.query.now || !decision.caller || !decision.route) return explainDecision(context, decision)
    return { ...(await replay(context, decision, await pointInHistory(context))), decision }
  })
}
