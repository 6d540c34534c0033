import {
  type Caller,
  groupsBehind,
  isBlocked,
  isGroup,
  MultiMap,
  parseSubject,
  roleCovers,
  roleKinds,
  rolesOf,
  routeKeyOf,
  someOf,
  subjectsOf,
  traitsOf,
} from '@toolplane/model'
import { difference, memoize, uniq } from 'es-toolkit'
import type { Trial } from './access-change.ts'
import { describeEnd, latestEnd } from './extensions.ts'
import { factsAt, inForce } from './moment.ts'
import type { Afford, Reach } from './reach.ts'
import { expand, idOf } from './route-access.ts'

const unblocked = ({ after, effect }: Trial): string[] =>
  uniq(
    effect.changes.flatMap(({ kind, before }) =>
      traitsOf(kind).restricts === 'everything' ? subjectsOf(before) : [],
    ),
  ).filter((subject) => !isBlocked(after.objects, subject))

function mayGainRoles(trial: Trial, freed: string[]): string[] {
  const { objects } = trial.after
  const hasRoles = (team: string) => roleKinds.some((kind) => objects.naming(kind, team).size > 0)
  const named = trial.effect.changes.flatMap(({ kind, name, before, after }) => {
    if (traitsOf(kind).gives === 'role') return subjectsOf(after)
    return traitsOf(kind).defines === 'team' && hasRoles(`team:${name}`)
      ? difference(subjectsOf(after), subjectsOf(before))
      : []
  })
  return uniq([...uniq(named).flatMap((holder) => expand(trial.after, holder)), ...freed])
}

function* roles(trial: Trial, freed: string[], afford: Afford): Generator<[who: string, gain: string]> {
  for (const subject of mayGainRoles(trial, freed)) {
    const caller = { ...parseSubject(subject), groups: [] as string[] } as Caller
    const [had, has] = [rolesOf(trial.before.objects, caller), rolesOf(trial.after.objects, caller)]
    if (!afford(1 + had.size + has.size)) return
    for (const [namespace, role] of has) {
      const where = namespace ? `in namespace ${namespace}` : 'across the cluster'
      if (!roleCovers(had.get(namespace), role)) yield [subject, `will have the ${role} role ${where}`]
    }
  }
}

/** The uses of an agent that its routes' tools do not show: longer ones, and those that depend on who is in a group. */
function* agentUses(trial: Trial, reach: Reach, afford: Afford): Generator<[who: string, gain: string]> {
  const { before, after, now } = trial
  const [was, is] = [factsAt({ world: before, now }), factsAt({ world: after, now })]
  const grantsToGroups = memoize((route: string) =>
    inForce(after.objects.grantsOfRoute(route), now)
      .flatMap(subjectsOf)
      .some((holder) => groupsBehind(after.objects, holder).length > 0),
  )
  for (const holder of reach.agents) {
    const agent = idOf('agent', holder) ?? ''
    const routes = inForce(after.objects.naming('ToolGrant', holder), now).map(routeKeyOf)
    if (routes.length === 0) continue
    const withGroups = routes.some((route) => grantsToGroups(route ?? ''))
    const grantees = uniq([...after.objects.grantsOfAgent(agent)].flatMap(subjectsOf))
    const users = reach.regranted.has(holder)
      ? grantees.flatMap((grantee) => expand(after, grantee))
      : grantees.flatMap((grantee) => [...reach.moved.get(grantee)])
    for (const user of uniq(users)) {
      const [had, has] = [was.party(user).useOf(agent), is.party(user).useOf(agent)]
      if (!afford(1 + had.length + has.length)) return
      if (latestEnd(has) <= latestEnd(had)) continue
      if (had.length > 0)
        yield [user, `will act through ${holder} ${describeEnd(latestEnd(had), latestEnd(has))}`]
      else if (withGroups || isGroup(user))
        yield [user, `will be able to act through ${holder}, with what they have by name and by their groups`]
    }
  }
}

/** What subjects gain on no route in particular. */
export function* subjectGains(trial: Trial, reach: Reach, afford: Afford): Generator<string> {
  // Only the identity provider knows their groups, so no list of tools is all that they get back.
  const freed = unblocked(trial)
  if (freed.length > 0) yield `${someOf(freed)} will no longer be blocked`
  const gainers = new MultiMap<string>()
  for (const [who, gain] of [...roles(trial, freed, afford), ...agentUses(trial, reach, afford)])
    gainers.add(gain, who)
  for (const gain of gainers.keys()) yield `${someOf([...gainers.get(gain)])} ${gain}`
}
