import { MultiMap } from '../multi-map.ts'
import { keyOf, type ObjectRef, type Stored, type StoredKind } from '../resources/stored.ts'
import { idsClaimed } from '../routing/paths.ts'
import { gatewayKeyOf, serverIdOf, serverKeyOf } from '../routing/references.ts'

const noGateway = ''

function subjectsOf({ spec }: Stored): string[] {
  if (spec && 'members' in spec) return spec.members
  return spec && 'subjects' in spec ? spec.subjects : []
}

/** The objects at one revision, and who refers to whom, so that a change costs what it touches. */
export class ObjectIndex {
  readonly #objects = new Map<StoredKind, Map<string, Stored>>()
  readonly #routesByGateway = new MultiMap<Stored<'ToolRoute'>>()
  readonly #routesByServer = new MultiMap<Stored<'ToolRoute'>>()
  readonly #routesByClaim = new MultiMap<Stored<'ToolRoute'>>()
  readonly #grantsByRoute = new MultiMap<Stored<'ToolGrant'>>()
  readonly #grantsByAgent = new MultiMap<Stored<'AgentGrant'>>()
  readonly #bySubject = new MultiMap<Stored>()
  /** Counts writes. Unlike a revision's number, it never repeats after a restore. */
  version = 0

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
  grantedAgents = () => this.#grantsByAgent.keys()

  /** The objects of a kind that list a subject, among their subjects or as a member. */
  naming<K extends StoredKind>(kind: K, subject: string): ReadonlySet<Stored<K>> {
    return this.#bySubject.get(`${kind} ${subject}`) as ReadonlySet<Stored<K>>
  }

  /** Stores an object, or with none deletes it. Returns what was there. */
  set(ref: ObjectRef, object: Stored | undefined): Stored | undefined {
    const ofKind = this.#objects.get(ref.kind) ?? new Map<string, Stored>()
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
    for (const subject of subjectsOf(object)) this.#bySubject[edit](`${object.kind} ${subject}`, object)
    if (object.kind === 'ToolRoute') {
      this.#routesByGateway[edit](gatewayKeyOf(object) ?? noGateway, object)
      const server = serverKeyOf(object)
      if (server) this.#routesByServer[edit](server, object)
      for (const id of idsClaimed(object, serverIdOf(object))) this.#routesByClaim[edit](id, object)
    } else if (object.kind === 'ToolGrant' && object.spec) {
      this.#grantsByRoute[edit](keyOf({ namespace: object.namespace, name: object.spec.route }), object)
    } else if (object.kind === 'AgentGrant' && object.spec) {
      this.#grantsByAgent[edit](object.spec.agent, object)
    }
  }
}
