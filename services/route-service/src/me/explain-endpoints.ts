import {
  type Decision,
  type Explanation,
  type OwnDecision,
  type OwnExplanation,
  ownDecisionPage,
  ownExplainQuery,
  ownExplanation,
  pageQuery,
} from '@toolplane/api'
import { explain, findListed } from '@toolplane/audit'
import {
  type DecisionReason,
  decisionReasons,
  isCuredByRequest,
  keyOf,
  limits,
  mayStillConnect,
} from '@toolplane/model'
import { findDecision } from '@toolplane/store/queries/decisions'
import { searchDecisions } from '@toolplane/store/queries/decisions-search'
import { z } from 'zod'
import { explainDecision, targetIn } from '../access/explain.ts'
import type { Context } from '../context.ts'
import { decisionCursor } from '../decision-log/endpoints.ts'
import { type Api, forAnyone as config, problems } from '../http/api.ts'
import { readCursor, toPage } from '../http/paging.ts'
import { notFound } from '../http/problems.ts'
import { OwnView } from './own-view.ts'

/** The steps that may be told as they pass. Their own messages quote filters, grants' names and agents' grants. */
const passedSteps: Record<string, string | undefined> = {
  'route-grant': 'you have a grant on the route',
  filter: 'the route does not hide the tool',
  'tool-grant': 'a grant of yours covers it',
  'agent-use': 'you may act through the agent',
}

/** Up to the first refusal, which is all that the gateway would tell them. */
function told(view: OwnView, explained: Explanation, route = '', tool?: string): OwnExplanation {
  const { allowed, reason, revision } = explained
  const refusal = explained.steps.findIndex((step) => !step.passed && step.reason === reason)
  const steps = explained.steps
    .slice(0, allowed ? undefined : refusal + 1)
    .flatMap(({ step, passed, reason, via = [], message: full }) => {
      const brief = passed ? passedSteps[step] : decisionReasons[reason as DecisionReason]
      // A refusal at the gateway quotes the rule too.
      const message = step === 'arguments' ? full : brief
      return message ? { step, passed, reason, message, via: passed ? view.shown(route, via) : [] } : []
    })
  const own = isCuredByRequest(reason) && view.route(route)
  const ask = own && view.mayAskFor(own, tool) ? { route, tool } : undefined
  return { allowed, reason, revision, steps, notes: [], ask }
}

const refusedAtOnce = (reason: string, revision: number): Explanation => ({
  allowed: false,
  reason,
  revision,
  notes: [],
  steps: [{ step: 'route-grant', passed: false, reason, message: '' }],
})

const couldConnect = ({ allowed, reason }: Decision) => allowed || mayStillConnect(reason as DecisionReason)

/** One of the sender's decisions, as far as it was no secret from them. */
function shownDecision(view: OwnView, decision: Decision): OwnDecision | undefined {
  const { world } = view.moment
  const { caller, route = '', toolset } = decision
  const gateway = world.route(route)?.served?.gateway.key
  const gateways = gateway ? [gateway] : world.objects.all('ToolGateway').map(keyOf)
  if (caller !== view.party.subject || !gateways.every((key) => view.isKnownAt(key))) return undefined
  if (couldConnect(decision) || view.route(route)) return decision
  // A Toolset answered as it does for a route that does not exist.
  return toolset === undefined ? { ...decision, route: undefined } : undefined
}

// Pages of the log that are read to fill one answer, where many decisions are withheld.
const mostRounds = 3

export function ownExplainEndpoints(api: Api, context: Context): void {
  const { database, follower } = context
  const response = { 200: ownExplanation, ...problems }

  const listSchema = {
    operationId: 'listOwnDecisions',
    summary: 'Your own requests to gateways, newest first',
    querystring: pageQuery.strict(),
    response: { 200: ownDecisionPage, ...problems },
  }
  api.get('/v1/me/decisions', { schema: listSchema, config }, async (request) => {
    const { limit, cursor } = request.query
    const search = { caller: request.principal.actor, namespaces: 'all' as const }
    const shown: OwnDecision[] = []
    // The cursor is always of a decision that was shown, so it tells of no other.
    let before = readCursor(decisionCursor, cursor)
    for (let round = 0; round < mostRounds && shown.length <= limit; round++) {
      const size = round === 0 ? limit + 1 : limits.pageSize
      const found = await searchDecisions(database.db, { ...search, before, limit: size })
      const view = new OwnView(context, request)
      shown.push(...found.flatMap((decision) => shownDecision(view, decision) ?? []))
      before = found.at(-1)
      if (found.length < size) break
    }
    const { rows, next } = toPage(shown, limit, ({ time, id }) => ({ time, id }))
    return { items: rows, next }
  })

  const schema = {
    operationId: 'explainOwn',
    summary: 'Whether you may call a tool, and if not, whether you may ask for it',
    querystring: ownExplainQuery,
    response,
  }
  api.get('/v1/me/explain', { schema, config }, async (request) => {
    const { name, agent } = request.query
    const world = await follower.catchUp()
    const view = new OwnView(context, request)
    const { route = '', tool } = (name !== undefined && findListed(world, name, () => true)) || request.query
    // With a name, the same whether or not a route lists it.
    const target = targetIn({ ...request.query, tool: tool ?? name })
    const own = view.route(route)
    const explained = own
      ? explain(own.access, { ...view.party, agent, ...target })
      : refusedAtOnce('no_route_grant', world.revision)
    const answer = told(view, explained, route, tool)
    return target.about ? { ...answer, ask: undefined } : answer
  })

  const byId = {
    operationId: 'explainOwnDecision',
    summary: 'Why one of your own requests was allowed or refused',
    params: z.object({ id: z.guid() }),
    response,
  }
  api.get('/v1/me/explain/:id', { schema: byId, config }, async (request) => {
    const found = await findDecision(database.db, request.params.id)
    const decision = found && shownDecision(new OwnView(context, request), found)
    if (!decision) throw notFound(`decision ${request.params.id}`)
    const explained = couldConnect(found)
      ? await explainDecision(context, found)
      : refusedAtOnce(found.reason, found.revision ?? follower.world.revision)
    return { ...told(new OwnView(context, request), explained, decision.route, decision.tool), decision }
  })
}
