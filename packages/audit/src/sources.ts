import type { AccessSource, SourcesQuery } from '@toolplane/api'
import {
  anonymous,
  describeRef,
  describeScope,
  everyUser,
  type GrantKind,
  groupsBehind,
  identitiesOf,
  isCaller,
  isGroup,
  parseSubject,
  type Stored,
  splitKey,
} from '@toolplane/model'
import { countBy, memoize, uniq } from 'es-toolkit'
import { inForce, type Moment } from './moment.ts'
import { RouteAccess } from './route-access.ts'

function grantsOn(moment: Moment, { route, tool, agent = '' }: SourcesQuery): Stored<GrantKind>[] {
  const { world, now } = moment
  if (route === undefined) return inForce(world.objects.grantsOfAgent(agent), now)
  const grants = inForce(world.objects.grantsOfRoute(route), now)
  if (tool === undefined) return grants
  const access = new RouteAccess(moment, route)
  const holdings = access.holders().flatMap((subject) => access.holdings({ subject }))
  const giving = new Set(access.covering(uniq(holdings), tool).map(({ grant }) => grant))
  return grants.filter((grant) => giving.has(describeRef(grant)))
}

/**
 * Each way in which a subject has a route or an agent, or would with some group in its token. For a team, give its
 * `members` to find what they have without it.
 */
export function sourcesOf(moment: Moment, query: SourcesQuery, members: string[] = []): AccessSource[] {
  const { objects } = moment.world
  const { subject, route } = query
  const issuer = parseSubject(subject)?.issuer
  const own = identitiesOf(objects, subject)
  if (isGroup(subject) && !issuer) own.add(everyUser)
  const heldByMembers = countBy(
    members.flatMap((member) => [...identitiesOf(objects, member)]),
    (holder) => holder,
  )
  const waysThrough = memoize((holder: string): Pick<AccessSource, 'group' | 'members'>[] => {
    if (own.has(holder)) return [{}]
    if (!isCaller(subject)) return heldByMembers[holder] ? [{ members: heldByMembers[holder] }] : []
    return groupsBehind(objects, holder).flatMap((group) =>
      parseSubject(group)?.issuer === issuer ? { group } : [],
    )
  })
  const granted = grantsOn(moment, query).flatMap(({ kind, namespace, name, manager, spec }) => {
    const gives = spec && 'route' in spec ? describeScope(spec) : undefined
    const grant = { kind, namespace: namespace || undefined, name, manager, gives }
    return uniq(spec?.subjects ?? []).flatMap((holder) =>
      waysThrough(holder).map((way) => ({ ...grant, holder, ...way })),
    )
  })
  const gateway = moment.world.route(route ?? '')?.served?.gateway
  if (gateway?.access.auth.mode !== 'none') return granted
  return [{ kind: 'ToolGateway', ...splitKey(gateway.key), holder: anonymous }, ...granted]
}
