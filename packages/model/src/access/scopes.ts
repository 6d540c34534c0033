import { xor } from 'es-toolkit'
import { routeKeyOf } from '../resources/read-spec.ts'
import type { Stored } from '../resources/stored.ts'
import { traitsOf } from '../resources/traits.ts'
import { groupsOfTeam } from '../state/team-groups.ts'
import type { Effect, World } from '../state/world.ts'
import type { GrantSummary, IndexedRoute, IndexedToolset } from './access-index.ts'
import { deriveAgent, deriveBlocks, deriveRoute, deriveTeam, deriveToolsets, teamObject } from './derive.ts'
import { agentObject, mcpObject, platformObject } from './ids.ts'
import type { Tuple } from './tuple.ts'

/** What a set of tuples is derived from. For a route, `id` is its server id. */
export interface Scope {
  type: 'route' | 'agent' | 'team' | 'platform'
  id: string
}

/** A scope's tuples, and its part in the bridges' index. */
export interface Derived {
  tuples: Tuple[]
  route?: IndexedRoute
  agent?: GrantSummary
  blocked?: string[]
  toolsets?: IndexedToolset[]
}

/** The scope of an object that is no part of a route, under the name that `scopeOf` gives its tuples. */
export function clusterScopeOf(object: Stored | undefined): [string, Scope] | undefined {
  if (object?.kind === 'Team') return [teamObject(object.name), { type: 'team', id: object.name }]
  if (object?.kind === 'Block') return [platformObject, { type: 'platform', id: '' }]
  if (object?.kind !== 'AgentGrant' || !object.spec) return undefined
  return [agentObject(object.spec.agent), { type: 'agent', id: object.spec.agent }]
}

export function scopesOf({ changes, serverIds }: Effect): Map<string, Scope> {
  const scopes = new Map<string, Scope>()
  for (const { before, after } of changes) {
    for (const scope of [clusterScopeOf(before), clusterScopeOf(after)]) if (scope) scopes.set(...scope)
  }
  for (const id of serverIds) scopes.set(mcpObject(id), { type: 'route', id })
  return scopes
}

/** The platform's scope, where a revision may have changed which Toolsets hold which routes. No tuple says that. */
export const scopesOfToolsets = ({ changes }: Effect): [string, Scope][] =>
  changes.some(({ kind }) => kind === 'Toolset' || traitsOf(kind).defines === 'gateway')
    ? [[platformObject, { type: 'platform', id: '' }]]
    : []

/** The routes and agents whose tuples stay, but for which other groups count, since a team that they grant has changed. */
export function scopesOfTeamGroups(world: World, { changes }: Effect): Map<string, Scope> {
  const scopes = new Map<string, Scope>()
  for (const { name, before, after } of changes) {
    if (xor(groupsOfTeam(before), groupsOfTeam(after)).length === 0) continue
    const naming = (kind: 'ToolGrant' | 'RequestPolicy') => world.objects.naming(kind, `team:${name}`)
    for (const part of [...naming('ToolGrant'), ...naming('RequestPolicy')]) {
      const id = world.route(routeKeyOf(part) ?? '')?.served?.config.serverId
      if (id) scopes.set(mcpObject(id), { type: 'route', id })
    }
    for (const grant of world.objects.naming('AgentGrant', `team:${name}`)) {
      const scope = clusterScopeOf(grant)
      if (scope) scopes.set(...scope)
    }
  }
  return scopes
}

export function deriveScope(world: World, { type, id }: Scope): Derived {
  switch (type) {
    case 'route': {
      const route = world.servedAs(id)
      return route ? deriveRoute(world, route) : { tuples: [] }
    }
    case 'agent':
      return deriveAgent(world, id)
    case 'team':
      return { tuples: deriveTeam(world, id) }
    case 'platform': {
      const tuples = deriveBlocks(world)
      return { tuples, blocked: tuples.map(({ user }) => user), toolsets: deriveToolsets(world) }
    }
  }
}
