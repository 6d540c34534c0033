import {
  agentObject,
  type Derived,
  deriveScope,
  type Effect,
  type GrantSummary,
  type IndexedRoute,
  type IndexedToolset,
  type IndexUpdate,
  mcpObject,
  type Scope,
  scopesOf,
  scopesOfTeamGroups,
  scopesOfToolsets,
  type Tuple,
  type World,
} from '@toolplane/model'
import { isEqual, union } from 'es-toolkit'

/** What each scope should hold, and the index that bridges have been given. */
export class WantedState {
  readonly #world: World
  readonly #owners = new Map<string, Scope>()
  readonly #routes = new Map<string, IndexedRoute>()
  readonly #agents = new Map<string, GrantSummary>()
  #blocked: string[] = []
  #toolsets: IndexedToolset[] = []
  /** Scopes whose tuples OpenFGA refused, with its message. They hold nothing until they change. */
  readonly rejected = new Map<string, string>()

  constructor(world: World) {
    this.#world = world
  }

  /** Gives the scopes that a revision touches. */
  note(effect: Effect): string[] {
    const scopes = new Map([
      ...scopesOf(effect),
      ...scopesOfTeamGroups(this.#world, effect),
      ...scopesOfToolsets(effect),
    ])
    for (const [id, scope] of scopes) {
      this.#owners.set(id, scope)
      this.rejected.delete(id)
    }
    return [...scopes.keys()]
  }

  tuplesIn(id: string): Tuple[] {
    return this.derive(id).tuples
  }

  /** A scope that nothing declares, such as a stray tuple's, should be empty. */
  derive(id: string): Derived {
    const owner = this.#owners.get(id)
    return owner && !this.rejected.has(id) ? deriveScope(this.#world, owner) : { tuples: [] }
  }

  /** Records derived scopes as told to the bridges, and gives what is news to them. `blocks` stay in any case. */
  publish(derived: Map<string, Omit<Derived, 'tuples'>>, blocks: Tuple[] = []): IndexUpdate {
    const update: Required<Pick<IndexUpdate, 'routes' | 'agents'>> & IndexUpdate = { routes: [], agents: [] }
    let allBlocked = this.#blocked
    for (const [id, { route, agent, blocked, toolsets }] of derived) {
      const owner = this.#owners.get(id)
      if (owner?.type === 'route' && replace(this.#routes, owner.id, route))
        update.routes.push([owner.id, route ?? null])
      if (owner?.type === 'agent' && replace(this.#agents, owner.id, agent))
        update.agents.push([owner.id, agent ?? null])
      allBlocked = blocked ?? allBlocked
      if (toolsets && !isEqual(toolsets, this.#toolsets)) {
        this.#toolsets = toolsets
        update.toolsets = toolsets
      }
    }
    if (blocks.length > 0)
      allBlocked = union(
        allBlocked,
        blocks.map(({ user }) => user),
      )
    if (!isEqual(allBlocked, this.#blocked)) {
      this.#blocked = allBlocked
      update.blocked = allBlocked
    }
    return update
  }

  /** Forgets a scope that has come to hold nothing, so that memory follows what exists. */
  forgetIfEmpty(id: string): void {
    if (!this.rejected.has(id) && this.tuplesIn(id).length === 0) this.#owners.delete(id)
  }

  indexedScopes = (): string[] => [
    ...Array.from(this.#routes.keys(), (id) => mcpObject(id)),
    ...Array.from(this.#agents.keys(), (id) => agentObject(id)),
  ]

  wholeIndex = (): IndexUpdate => ({
    routes: [...this.#routes],
    agents: [...this.#agents],
    blocked: this.#blocked,
    toolsets: this.#toolsets,
  })
}

function replace<Item>(items: Map<string, Item>, key: string, item: Item | undefined): boolean {
  if (isEqual(items.get(key), item)) return false
  if (item) items.set(key, item)
  else items.delete(key)
  return true
}
