import type { Stored } from '../resources/stored.ts'
import type { Effect, World } from '../state/world.ts'
import type { GrantSummary, IndexedRoute } from './access-index.ts'
import { deriveAgent, deriveBlocks, deriveRoute, deriveTeam, teamObject } from './derive.ts'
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
      return { tuples, blocked: tuples.map(({ user }) => user) }
    }
  }
}
