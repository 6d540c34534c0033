import { keyOf, type ObjectRef, type Stored, type StoredKind } from '../resources/stored.ts'
import { idsClaimed } from '../routing/paths.ts'
import { gatewayKeyOf, serverIdOf, serverKeyOf } from '../routing/references.ts'
import { LayeredMap, LayeredMultiMap } from './layers.ts'
import { subjectsOf, terms } from './terms.ts'

const noGateway = ''

/** The objects at one revision, and who refers to whom, so that a change costs what it touches. */
export class ObjectIndex {
  readonly #objects: Map<StoredKind, LayeredMap<Stored>>
  readonly #routesByGateway: LayeredMultiMap<Stored<'ToolRoute'>>
  readonly #routesByServer: LayeredMultiMap<Stored<'ToolRoute'>>
  readonly #routesByClaim: LayeredMultiMap<Stored<'ToolRoute'>>
  readonly #grantsByRoute: LayeredMultiMap<Stored<'ToolGrant'>>
  readonly #grantsByAgent: LayeredMultiMap<Stored<'AgentGrant'>>
  readonly #bySubject: LayeredMultiMap<Stored>
  /** Counts writes. Unlike a revision's number, it never repeats after a restore. */
  version = 0

  /** With a base, it starts with all of that index's objects, and leaves it alone. */
  constructor(base?: ObjectIndex) {
    this.#objects = new Map(
      Array.from(base ? base.#objects : [], ([kind, all]) => [kind, new LayeredMap(all)]),
    )
    this.#routesByGateway = new LayeredMultiMap(base ? base.#routesByGateway : undefined)
    this.#routesByServer = new LayeredMultiMap(base ? base.#routesByServer : undefined)
    this.#routesByClaim = new LayeredMultiMap(base ? base.#routesByClaim : undefined)
    this.#grantsByRoute = new LayeredMultiMap(base ? base.#grantsByRoute : undefined)
    this.#grantsByAgent = new LayeredMultiMap(base ? base.#grantsByAgent : undefined)
    this.#bySubject = new LayeredMultiMap(base ? base.#bySubject : undefined)
  }

  get<K extends StoredKind>(kind: K, key: string): Stored<K> | undefined {
    return this.#objects.get(kind)?.get(key) as Stored<K> | undefined
  }

  find<K extends StoredKind>(ref: ObjectRef<K>): Stored<K> | undefined {
    return this.get(ref.kind, keyOf(ref))
  }

  all<K extends StoredKind>(kind: K): Stored<K>[] {
    return [...(this.#objects.get(kind)?.values() ?? [])] as Stored<K>[]
  }

  everything = (): Stored[] => [...this.#objects.keys()].flatMap((kind) => this.all(kind))
  routesOfGateway = (key: string) => this.#routesByGateway.get(key)
  routesWithoutGateway = () => this.#routesByGateway.get(noGateway)
  routesOfServer = (key: string) => this.#routesByServer.get(key)
  routesClaiming = (serverId: string) => this.#routesByClaim.get(serverId)
  grantsOfRoute = (key: string) => this.#grantsByRoute.get(key)
  grantsOfAgent = (agent: string) => this.#grantsByAgent.get(agent)
  grantedRoutes = () => this.#grantsByRoute.keys()
  grantedAgents = () => this.#grantsByAgent.keys()

  /** The objects of a kind that list a subject, among their subjects or as a member. */
  naming<K extends StoredKind>(kind: K, subject: string): ReadonlySet<Stored<K>> {
    return this.#bySubject.get(terms.names(kind, subject)) as ReadonlySet<Stored<K>>
  }

  /** Stores an object, or with none deletes it. Returns what was there. */
  set(ref: ObjectRef, object: Stored | undefined): Stored | undefined {
    const ofKind = this.#objects.get(ref.kind) ?? new LayeredMap<Stored>()
    this.#objects.set(ref.kind, ofKind)
    this.version++
    const before = ofKind.get(keyOf(ref))
    if (before) this.#link(before, 'delete')
    if (object) {
      ofKind.set(keyOf(ref), object)
      this.#link(object, 'add')
    } else ofKind.delete(keyOf(ref))
    return before
  }

  #link(object: Stored, edit: 'add' | 'delete'): void {
    for (const subject of subjectsOf(object))
      this.#bySubject.edit(edit, terms.names(object.kind, subject), object)
    if (object.kind === 'ToolRoute') {
      this.#routesByGateway.edit(edit, gatewayKeyOf(object) ?? noGateway, object)
      const server = serverKeyOf(object)
      if (server) this.#routesByServer.edit(edit, server, object)
      for (const id of idsClaimed(object, serverIdOf(object))) this.#routesByClaim.edit(edit, id, object)
    } else if (object.kind === 'ToolGrant' && object.spec) {
      this.#grantsByRoute.edit(edit, keyOf({ namespace: object.namespace, name: object.spec.route }), object)
    } else if (object.kind === 'AgentGrant' && object.spec) {
      this.#grantsByAgent.edit(edit, object.spec.agent, object)
    }
  }
}
