import { sortBy } from 'es-toolkit'
import stringify from 'safe-stable-stringify'
import { shortHash } from '../hash.ts'
import type { AccountLinkSpec } from '../resources/account-link.ts'
import { routeKeyOf } from '../resources/read-spec.ts'
import {
  type Change,
  gatewayDefaultsRef,
  keyOf,
  type ObjectRef,
  refOf,
  type Stored,
  splitKey,
} from '../resources/stored.ts'
import type { ResolvedRoute } from '../routing/resolve-route.ts'
import { resolveUpstream } from '../routing/resolve-upstream.ts'
import type { ObjectIndex } from '../state/object-index.ts'
import type { World } from '../state/world.ts'

export type AccountLink = Stored<'AccountLink'>

/** A route that is deleted and made again has another life, and so has another URL. */
function upstreamPrint(objects: ObjectIndex, route: Stored<'ToolRoute'>): string | undefined {
  const url = resolveUpstream(objects, route).served?.url
  return url && shortHash(JSON.stringify([keyOf(route), route.createdAt, route.source?.uid, url]))
}

/** All that a person agreed to when they linked. Absent for a route that takes no linked accounts. */
export function linkBinding({ objects }: World, route: ResolvedRoute): string | undefined {
  const { oauth } = route.config
  const object = oauth && objects.get('ToolRoute', route.key)
  if (!object) return undefined
  const terms = stringify([route.gateway.key, oauth.issuer, oauth.client?.id, oauth.scopes])
  return `${upstreamPrint(objects, object)}.${shortHash(terms)}`
}

export const linkRef = (route: string, subject: string): ObjectRef<'AccountLink'> => {
  const { namespace, name } = splitKey(route)
  return { kind: 'AccountLink', namespace, name: `${name}.${shortHash(subject)}` }
}

/** A person's link, if it counts for the route as that now stands. */
export function linkOf(world: World, route: ResolvedRoute, subject: string): AccountLink | undefined {
  const link = world.objects.find(linkRef(route.key, subject))
  return link?.spec && link.spec.binding === linkBinding(world, route) ? link : undefined
}

/** The links that count for a route, in the order of their subjects. */
export function linksOfRoute(world: World, route: ResolvedRoute): AccountLinkSpec[] {
  const binding = linkBinding(world, route)
  if (!binding) return []
  const links = [...world.objects.referring('AccountLink', 'route', route.key)]
  return sortBy(
    links.flatMap(({ spec }) => (spec?.binding === binding ? [spec] : [])),
    ['subject'],
  )
}

/** The links of a route that has gone, or leads elsewhere. Those of one that is only out of service are kept. */
export function outlivedLinks(world: World, key: string): AccountLink[] {
  const { objects } = world
  const links = [...objects.referring('AccountLink', 'route', key)]
  const route = objects.get('ToolRoute', key)
  if (!route || links.length === 0) return links
  const served = world.route(key)?.served
  const binding = served ? (linkBinding(world, served) ?? 'none') : upstreamPrint(objects, route)
  return binding ? links.filter(({ spec }) => !spec?.binding.startsWith(binding)) : []
}

export const linksOfPerson = ({ objects }: World, subject: string): AccountLink[] => [
  ...objects.referring('AccountLink', 'person', subject),
]

export const routeOfLink = (link: AccountLink): string => routeKeyOf(link) ?? ''

export const removalOfLink = (before: AccountLink): Change => ({ ...refOf(before), before })

/** Unlinks all of a person's accounts. The broker revokes the tokens of any link that has gone. */
export const unlinkChanges = (world: World, subject: string): Change[] =>
  linksOfPerson(world, subject).map(removalOfLink)

export const unlinkedRoutes = (changes: Change[]): string[] =>
  changes.flatMap(({ before, after }) =>
    before?.kind === 'AccountLink' && !after ? (routeKeyOf(before) ?? []) : [],
  )

export const consoleUrlOf = (objects: ObjectIndex): string | undefined =>
  objects.find(gatewayDefaultsRef)?.spec?.consoleUrl

export const sameIssuer = (one: string, other: string): boolean =>
  one.replace(/\/$/, '') === other.replace(/\/$/, '')

/** Each authorization server sends people back to an address of its own, so that none can pose as another. */
export const callbackNameOf = (issuer: string): string => new URL(issuer).host.replace(/[^a-z0-9.-]/g, '-')

/** How Toolplane describes itself to an authorization server, when it registers and in its metadata document. */
export const oauthClientOf = (consoleUrl: string, callbackName: string) => ({
  client_id: `${consoleUrl}/oauth/clients/${callbackName}`,
  client_name: 'Toolplane',
  client_uri: consoleUrl,
  redirect_uris: [`${consoleUrl}/linked/${callbackName}`] as [string],
  grant_types: ['authorization_code', 'refresh_token'],
  response_types: ['code'],
  token_endpoint_auth_method: 'none',
})
export const linkAddressAt = (consoleUrl: string, route: string): string => `${consoleUrl}/link/${route}`

/** Where anyone links their own account for a route. It holds no secret, and names no one. */
export function linkAddress(objects: ObjectIndex, route: string): string | undefined {
  const url = consoleUrlOf(objects)
  return url && linkAddressAt(url, route)
}
