import type { AccountLink } from '@toolplane/api'
import { routesLeadingTo } from '@toolplane/audit'
import {
  linkAddress,
  linkOf,
  linkRef,
  linksOfPerson,
  routeOfLink,
  splitKey,
  type World,
} from '@toolplane/model'
import type { FastifyRequest } from 'fastify'
import { ApiProblem } from '../http/problems.ts'

type Sender = Pick<FastifyRequest, 'principal' | 'rights'>

const grantedRoutes = (world: World, { principal: { actor, caller } }: Sender): Set<string> =>
  routesLeadingTo(world, { subject: actor, groups: caller?.groups ?? [] })

function describe(world: World, key: string, subject: string): AccountLink | undefined {
  const route = world.route(key)?.served
  // A link outlasts a passing fault of its route, and can be removed meanwhile.
  const link = route ? linkOf(world, route, subject) : world.objects.find(linkRef(key, subject))
  const authorizationServer = route?.config.oauth?.issuer ?? link?.spec?.authorizationServer
  if (!authorizationServer) return undefined
  return {
    route: key,
    state: link ? 'linked' : 'unlinked',
    linkedAt: link?.createdAt,
    upstream: route && new URL(route.config.upstream.url).origin,
    authorizationServer,
    url: linkAddress(world.objects, key),
  }
}

export function ownLinks(world: World, sender: Sender): AccountLink[] {
  const { actor, caller } = sender.principal
  if (caller?.type !== 'user') return []
  const routes = new Set([...grantedRoutes(world, sender), ...linksOfPerson(world, actor).map(routeOfLink)])
  return [...routes].sort().flatMap((key) => describe(world, key, actor) ?? [])
}

/** A route is known only to those who are granted something on it, or may read it. */
export function ownLink(world: World, sender: Sender, key: string): AccountLink {
  const { actor, caller } = sender.principal
  if (caller?.type !== 'user') throw new ApiProblem(403, 'forbidden', 'only a person can link an account')
  const found = describe(world, key, actor)
  const known =
    found?.state === 'linked' ||
    sender.rights.can('viewer', splitKey(key).namespace) ||
    grantedRoutes(world, sender).has(key)
  if (found && known) return found
  const detail = known
    ? `${key} is not served, or its RoutePolicy has no upstreamAuth of mode oauth`
    : `${actor} is granted nothing on ${key}. A grant to a group counts here only if the API's token names the group`
  throw new ApiProblem(404, 'not-found', detail)
}
