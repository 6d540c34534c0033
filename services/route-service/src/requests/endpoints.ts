import { randomUUID } from 'node:crypto'
import {
  type AccessRequestAnswer,
  accessRequest,
  askForAccess,
  pageOf,
  requestsQuery,
  requestWriteQuery,
  verdictOnRequest,
} from '@toolplane/api'
import {
  type AccessRequest,
  type Change,
  type Edit,
  grantNameOf,
  identitiesOf,
  requestsBy,
  requestsOn,
  routeKeyOf,
  stateOf,
  type World,
} from '@toolplane/model'
import { pick, union, uniq } from 'es-toolkit'
import { z } from 'zod'
import type { Context } from '../context.ts'
import { type Api, forAnyone as config, problems } from '../http/api.ts'
import type { Principal } from '../http/authenticate.ts'
import { readCursor, toPage } from '../http/paging.ts'
import { ApiProblem, notFound } from '../http/problems.ts'
import { write } from '../writes/pipeline.ts'
import type { WriteRequest } from '../writes/requested.ts'
import { obstacleTo, planOf } from './approval.ts'
import { asking } from './ask.ts'
import { approving, asRequestManager, closing } from './changes.ts'
import { signInChecker } from './fresh-sign-in.ts'
import { judgedBy, refuseAgents, routeOf } from './parties.ts'

const params = z.object({ id: z.guid("must be a request's whole id") })
const response = { 200: accessRequest, ...problems }

function present(request: AccessRequest, now: number, judges = false): AccessRequestAnswer {
  const state = stateOf(request, now)
  const { spec, name: id, createdAt } = request
  return {
    id,
    state,
    route: routeOf(request),
    createdAt,
    ...pick(spec, ['tools', 'duration', 'reason', 'requester', 'displayName', 'breakGlass']),
    ...pick(spec, ['closedAt', 'closedBy', 'comment', 'until']),
    lapsesAt: state === 'pending' ? spec.lapsesAt : undefined,
    mayJudge: judges && state === 'pending',
  }
}

/** One that was stored earlier, so that its grant may have been taken away since. */
function presentStored(
  { objects }: World,
  request: AccessRequest,
  now: number,
  judges: boolean,
): AccessRequestAnswer {
  const { namespace, name, spec } = request
  const isDue = spec.until !== undefined && Date.parse(spec.until) > now
  const revoked = isDue && !objects.find({ kind: 'ToolGrant', namespace, name: grantNameOf(name) })
  return { ...present(request, now, judges), revoked: revoked || undefined }
}

/** Anyone else's is answered as one that does not exist. */
function find(world: World, principal: Principal, id: string) {
  const [request] = world.objects.referring('AccessRequest', 'request', id) as ReadonlySet<AccessRequest>
  const judges = !!request && judgedBy(world, principal)(request)
  if (!request || !(judges || request.spec.requester === principal.actor)) throw notFound(`request ${id}`)
  return { request, judges }
}

function readEndpoints(api: Api, context: Context): void {
  const listSchema = {
    operationId: 'listRequests',
    summary: 'The requests for access that you made or may judge, newest first',
    querystring: requestsQuery,
    response: { 200: pageOf(accessRequest), ...problems },
  }
  api.get('/v1/requests', { schema: listSchema, config }, async ({ principal, query }) => {
    const before = readCursor(z.string(), query.cursor)
    const world = await context.follower.catchUp()
    const { objects } = world
    const now = Date.now()
    const judges = judgedBy(world, principal)
    const policies = [...identitiesOf(objects, principal.actor, principal.caller?.groups)].flatMap(
      (identity) =>
        [...objects.naming('RequestPolicy', identity)].filter(({ spec }) =>
          spec?.approvers?.includes(identity),
        ),
    )
    const routes = uniq(policies.map((policy) => routeKeyOf(policy) ?? ''))
    const positionOf = ({ createdAt, name }: AccessRequest) => `${createdAt} ${name}`
    const found = union(
      requestsBy(objects, principal.actor),
      routes.flatMap((route) => requestsOn(objects, route)),
    )
      .filter((one) => (query.state ?? stateOf(one, now)) === stateOf(one, now))
      .filter((one) => before === undefined || positionOf(one) < before)
      .filter((one) => one.spec.requester === principal.actor || judges(one))
      .sort((one, other) => (positionOf(one) < positionOf(other) ? 1 : -1))
    const { rows, next } = toPage(found, query.limit, positionOf)
    return { items: rows.map((one) => presentStored(world, one, now, judges(one))), next }
  })

  const schema = {
    operationId: 'getRequest',
    summary: 'One request for access, and for an approver what it would give',
    params,
    response,
  }
  api.get('/v1/requests/:id', { schema, config }, async ({ principal, params }, reply) => {
    const world = await context.follower.catchUp()
    const now = new Date()
    const { request, judges } = find(world, principal, params.id)
    const answer = presentStored(world, request, now.getTime(), judges)
    if (!answer.mayJudge) return answer
    const obstacle = obstacleTo(context, world, principal, request)
    if (obstacle) return { ...answer, obstacle }
    const plan = planOf(world, request, now)
    return reply.header('etag', `"${plan.version}"`).send({ ...answer, plan })
  })
}

function reasonFor({ spec }: AccessRequest): string {
  const { state, breakGlass, requester, reason, comment } = spec
  if (breakGlass) return `break-glass: ${reason}`
  if (state === 'pending') return `access requested: ${reason}`
  return [`request of ${requester} ${state}`, comment].filter(Boolean).join(': ')
}

/**
 * The edits are made while other writers wait, so two verdicts at once are judged one after the other.
 * The answer is the request of the first edit.
 */
async function store(
  context: Context,
  { principal, query }: WriteRequest,
  editsOf: (world: World, now: Date) => Edit[],
): Promise<AccessRequestAnswer> {
  let stored!: AccessRequest
  function report(changes: Change[]): void {
    stored = (changes.find(({ kind }) => kind === 'AccessRequest')?.after as AccessRequest) ?? stored
  }
  function ownChanges(world: World, now: Date) {
    refuseAgents(world, principal)
    const edits = editsOf(world, now)
    const changes = asRequestManager(world, edits, now)
    // A request that is only restated is not among the changes.
    stored = (edits[0] && world.objects.find(edits[0].ref)) as AccessRequest
    report(changes)
    return changes
  }
  await write(
    context,
    { principal, query },
    { ownChanges, report, reason: () => reasonFor(stored), unread: true },
  )
  return present(stored, Date.now())
}

const verdicts = { approve: 'approved', deny: 'denied', cancel: 'cancelled' } as const

function verdictEndpoint(api: Api, context: Context, verb: keyof typeof verdicts): void {
  const state = verdicts[verb]
  const schema = {
    operationId: `${verb}Request`,
    summary: `Have a pending request for access ${state}`,
    params,
    querystring: requestWriteQuery,
    body: verdictOnRequest,
    response,
  }
  api.post(`/v1/requests/:id/${verb}`, { schema, config }, ({ principal, params, query, body, headers }) => {
    const comment = body?.reason || undefined
    return store(context, { principal, query }, (world, now) => {
      const { request, judges } = find(world, principal, params.id)
      if (verb === 'cancel' ? judges : !judges) {
        const detail = judges
          ? 'only its requester cancels a request; deny it'
          : `no one may ${verb} their own request`
        throw new ApiProblem(403, 'forbidden', detail)
      }
      const current = stateOf(request, now.getTime())
      if (current !== 'pending')
        throw new ApiProblem(409, 'changed-since-read', `the request is ${current} already`)
      const how = { by: principal.actor, comment, now }
      if (verb !== 'approve') return [closing(request, state, how)]
      const obstacle = obstacleTo(context, world, principal, request)
      if (obstacle) throw new ApiProblem(409, 'changed-since-read', obstacle)
      // A proxy that compresses answers weakens their ETags.
      const read = headers['if-match']?.replace(/^W\/|"/g, '')
      if (read !== undefined && read !== '*' && read !== planOf(world, request, now).version)
        throw new ApiProblem(412, 'changed-since-read', 'it would now give something else; read it again')
      return approving(request, how)
    })
  })
}

export function requestEndpoints(api: Api, context: Context): void {
  readEndpoints(api, context)
  for (const verb of ['approve', 'deny', 'cancel'] as const) verdictEndpoint(api, context, verb)

  const schema = {
    operationId: 'askForAccess',
    summary: 'Ask for some tools of a route, for a time',
    querystring: requestWriteQuery,
    body: askForAccess,
    response: { 201: accessRequest, ...problems },
  }
  const checkSignIn = signInChecker(context.settings)
  api.post('/v1/requests', { schema, config }, async ({ principal, query, body }, reply) => {
    const asked = { ...body, id: randomUUID(), signInProblem: await checkSignIn(principal, body.idToken) }
    const answer = await store(context, { principal, query }, (world, now) =>
      asking(context, world, principal, asked, now),
    )
    if (answer.breakGlass)
      context.log.warn(
        { request: answer.id, requester: answer.requester, route: answer.route, until: answer.until },
        'break-glass',
      )
    return reply.code(201).send(answer)
  })
}
