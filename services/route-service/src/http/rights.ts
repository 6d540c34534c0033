import {
  formatSubject,
  groupsOverflowedHint,
  isBlocked,
  keyOf,
  type Role,
  roleCovers,
  rolesOf,
  type Stored,
  splitKey,
  type World,
} from '@toolplane/model'
import type { Principal } from './authenticate.ts'
import { ApiProblem } from './problems.ts'

/**
 * What a request's sender may do. Every answer comes from the world as it is at that moment, so it
 * holds inside a write's transaction and throughout a stream. No namespace means cluster-wide.
 */
export class Rights {
  readonly #principal: Principal
  readonly #world: World
  #known?: { version: number; roles: Map<string, Role>; gateways: Map<string, boolean> }

  constructor(principal: Principal, world: World) {
    this.#principal = principal
    this.#world = world
  }

  /** The highest role in each namespace. The cluster's is under the empty name. */
  held(): ReadonlyMap<string, Role> {
    const { administrator, caller } = this.#principal
    const { objects } = this.#world
    if (this.#known?.version !== objects.version) {
      const granted = caller && !administrator ? rolesOf(objects, caller) : new Map<string, Role>()
      this.#known = {
        version: objects.version,
        roles: administrator ? granted.set('', 'admin') : granted,
        gateways: new Map(),
      }
    }
    return this.#known.roles
  }

  /** The administrators in the settings are exempt, so that someone can always lift a Block. */
  blocked(): boolean {
    const { administrator, actor, caller } = this.#principal
    const names = caller?.alias ? [actor, formatSubject(caller.alias)] : [actor]
    return !administrator && names.some((name) => isBlocked(this.#world.objects, name))
  }

  can(role: Role, namespace = ''): boolean {
    const held = this.held()
    return roleCovers(held.get(''), role) || roleCovers(held.get(namespace), role)
  }

  /** A Toolset may hold another namespace's route. Its viewers know their gateway's name, and so that of its own Toolset. */
  knowsToolset(key: string): boolean {
    if (this.can('viewer', splitKey(key).namespace)) return true
    // A route may name any gateway, so only one that is served there counts.
    const isOwn = (route: Stored) =>
      this.can('viewer', route.namespace) && !!this.#world.route(keyOf(route))?.served
    const known = this.#known?.gateways.get(key) ?? [...this.#world.objects.routesOfGateway(key)].some(isOwn)
    this.#known?.gateways.set(key, known)
    return known
  }

  /** Why the sender may not, or nothing if it may. */
  refusal(role: Role, namespace = '', purpose = 'this'): string | undefined {
    if (this.can(role, namespace)) return undefined
    const where = namespace ? `in namespace ${namespace}` : 'across the cluster'
    const { actor, caller } = this.#principal
    const hint = caller?.groupsOverflowed ? `. ${groupsOverflowedHint}` : ''
    return `${purpose} takes the ${role} role ${where}, which ${actor} lacks${hint}`
  }

  /** Call it before looking anything up, so that the refusal is the same whether or not the thing exists. */
  require(role: Role, namespace?: string, purpose?: string): void {
    const refusal = this.refusal(role, namespace, purpose)
    if (refusal) throw new ApiProblem(403, 'forbidden', refusal)
  }

  /** What a list is limited to: the namespace asked for, which must be readable, or else the sender's own. */
  readable(namespace?: string): string[] | undefined {
    if (namespace !== undefined) this.require('viewer', namespace)
    const namespaces = namespace === undefined ? this.namespaces('viewer') : [namespace]
    return namespaces === 'all' ? undefined : namespaces
  }

  namespaces(role: Role): 'all' | string[] {
    if (this.can(role)) return 'all'
    return [...this.held()].flatMap(([namespace, held]) => (roleCovers(held, role) ? namespace : [])).sort()
  }
}
