import {
  accountLink,
  accountLinks,
  begunLink,
  finishLinkRequest,
  routeKey,
  unlinkResult,
  writeQuery,
} from '@toolplane/api'
import type { Channel } from '@toolplane/events'
import { beginLinkChannel, finishLinkChannel, type LinkRefusal } from '@toolplane/events/links'
import {
  type Change,
  hostListed,
  hostOf,
  isBlocked,
  keyOf,
  limits,
  linkBinding,
  linkRef,
  linksOfPerson,
  loopbackHosts,
  removalOfLink,
  routeOfLink,
  splitKey,
  unlinkedRoutes,
  type World,
} from '@toolplane/model'
import { namespaceName, objectName, subject as subjectOf } from '@toolplane/model/fields'
import { z } from 'zod'
import { identityMismatch } from '../access/identity-mismatch.ts'
import type { Context } from '../context.ts'
import { type Api, forAnyone as config, forRoleHolders, problems } from '../http/api.ts'
import { ApiProblem } from '../http/problems.ts'
import type { RouteServiceSettings } from '../settings.ts'
import { type Intent, write } from '../writes/pipeline.ts'
import type { WriteRequest } from '../writes/requested.ts'
import { ownLink, ownLinks } from './own-links.ts'

const params = z.object({ namespace: namespaceName, name: objectName })
const unlinkQuery = writeQuery.omit({ takeOver: true })
const brokerPatienceMs = (limits.probeSeconds + 2 * limits.authorizationServerSeconds) * 1000
const enforcedWithinSeconds = 10

const problemOf = {
  request: [409, 'not-linked'],
  person: [403, 'forbidden'],
  'set-up': [409, 'not-configured'],
  upstream: [502, 'upstream-failed'],
} as const

async function askBroker<Message, Answer extends object>(
  { bus }: Context,
  channel: Channel<Message, Answer | LinkRefusal>,
  message: Message,
) {
  const answer = await bus.request(channel, message, brokerPatienceMs).catch(() => {
    throw new ApiProblem(503, 'unavailable', 'no token broker answers over NATS')
  })
  if (!('problem' in answer)) return answer as Exclude<Answer, LinkRefusal>
  const [status, code] = problemOf[answer.fault]
  throw new ApiProblem(status, code, answer.problem)
}

function consoleFault(settings: RouteServiceSettings): string | undefined {
  const { TOOLPLANE_CONSOLE_URL: url, TOOLPLANE_API_ISSUER: issuer } = settings
  if (!url) return 'linking needs TOOLPLANE_CONSOLE_URL, to which people come back'
  // Without a client the console takes a token from its address, so a link could sign a person in as someone else.
  const local = [url, issuer].every((one) => one && hostListed(loopbackHosts, hostOf(one)))
  if (!settings.TOOLPLANE_CONSOLE_CLIENT_ID && !local)
    return 'linking needs TOOLPLANE_CONSOLE_CLIENT_ID, so that people sign in to the console as themselves'
  return undefined
}

function creationOfLink(
  world: World,
  subject: string,
  { route: key, ...held }: { id: string; route: string; binding: string; authorizationServer: string },
  now: Date,
): Change {
  // They may have been offboarded while the broker was at work.
  if (isBlocked(world.objects, subject)) throw new ApiProblem(403, 'forbidden', `${subject} is blocked`)
  const route = world.route(key)?.served
  if (!route || linkBinding(world, route) !== held.binding)
    throw new ApiProblem(409, 'not-linked', `${key} has changed meanwhile; start again`)
  const ref = linkRef(key, subject)
  const before = world.objects.find(ref)
  const spec = { route: splitKey(key).name, subject, ...held }
  const stamps = { generation: (before?.generation ?? 0) + 1, revision: world.revision + 1 }
  return { ...ref, before, after: { ...ref, spec, manager: 'api', ...stamps, createdAt: now.toISOString() } }
}

export function linkEndpoints(api: Api, context: Context): void {
  const { follower, settings } = context
  const url = '/v1/me/links'
  const routeUrl = `${url}/:namespace/:name`

  async function unlink(request: WriteRequest, subject: string, route?: string, role?: Intent['role']) {
    let routes: string[] = []
    function ownChanges(world: World): Change[] {
      const links = linksOfPerson(world, subject).filter((link) => !route || routeOfLink(link) === route)
      return links.map(removalOfLink)
    }
    function report(changes: Change[]): void {
      routes = unlinkedRoutes(changes).sort()
    }
    const query = { reason: 'account unlinked', ...request.query }
    const { revision } = await write(
      context,
      { ...request, query },
      { role, ownChanges, report, unread: true },
    )
    return { revision, routes }
  }

  const listSchema = {
    operationId: 'listOwnLinks',
    summary: 'The routes on which you have linked an account, or could',
    response: { 200: accountLinks, ...problems },
  }
  api.get(url, { schema: listSchema, config }, async (request) => ({
    items: ownLinks(await follower.catchUp(), request),
  }))

  const getSchema = {
    operationId: 'getOwnLink',
    summary: 'Whether you have linked an account on a route',
    params,
    response: { 200: accountLink, ...problems },
  }
  api.get(routeUrl, { schema: getSchema, config }, async (request) =>
    ownLink(await follower.catchUp(), request, keyOf(request.params)),
  )

  const beginSchema = {
    operationId: 'beginLink',
    summary: "Begin to link your account at a route's upstream",
    params,
    response: { 200: begunLink, ...problems },
  }
  api.post(routeUrl, { schema: beginSchema, config: { ...config, unmasked: true } }, async (request) => {
    const { actor } = request.principal
    const world = await follower.catchUp()
    const { route, state } = ownLink(world, request, keyOf(request.params))
    // Revoking the old tokens would end the new ones too, at a server that keeps one grant for a person and a client.
    if (state === 'linked')
      throw new ApiProblem(409, 'linked', `an account is linked on ${route}; unlink it first`)
    const gateway = world.route(route)?.served?.gateway
    const fault = consoleFault(settings) ?? (gateway && identityMismatch(settings, gateway, actor))
    if (fault) throw new ApiProblem(409, 'not-configured', fault)
    return askBroker(context, beginLinkChannel, { route, subject: actor })
  })

  const finishSchema = {
    operationId: 'finishLink',
    summary: 'Finish a link that you began',
    body: finishLinkRequest,
    response: { 200: accountLink, ...problems },
  }
  api.post(url, { schema: finishSchema, config }, async (request) => {
    const { principal, body } = request
    const held = await askBroker(context, finishLinkChannel, { ...body, subject: principal.actor })
    await write(
      context,
      { principal, query: { reason: 'account linked', wait: 'enforced', timeout: enforcedWithinSeconds } },
      { ownChanges: (world, now) => [creationOfLink(world, principal.actor, held, now)], unread: true },
    ).catch((error) => {
      // It is stored, and the code cannot be used again.
      if (!(error instanceof ApiProblem && error.problem.revision)) throw error
    })
    return ownLink(follower.world, request, held.route)
  })

  const removeSchema = {
    operationId: 'removeOwnLink',
    summary: 'Unlink your account on a route, and have its tokens revoked',
    params,
    querystring: unlinkQuery,
    response: { 200: unlinkResult, ...problems },
  }
  api.delete(routeUrl, { schema: removeSchema, config }, ({ principal, query, params }) =>
    unlink({ principal, query }, principal.actor, keyOf(params)),
  )

  const removeAllSchema = {
    operationId: 'removeLinks',
    summary: "Unlink another person's accounts, on one route or on all",
    querystring: unlinkQuery.extend({ subject: subjectOf(['user']), route: routeKey.optional() }),
    response: { 200: unlinkResult, ...problems },
  }
  api.delete('/v1/links', { schema: removeAllSchema, config: forRoleHolders }, (request) => {
    const { subject, route, ...query } = request.query
    const role: Intent['role'] = route ? ['editor', splitKey(route).namespace] : ['admin', '']
    return unlink({ principal: request.principal, query }, subject, route, role)
  })
}
