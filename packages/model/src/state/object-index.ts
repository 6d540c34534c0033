import { keyOf, type ObjectRef, type Stored, type StoredKind } from '../resources/stored.ts'
import { LayeredMap, LayeredMultiMap } from './layers.ts'
import { eachReference, type Link } from './terms.ts'

/** The objects at one revision, and who refers to whom, so that a change costs what it touches. */
export class ObjectIndex {
  readonly #objects: Map<StoredKind, LayeredMap<Stored>>
  readonly #links = new Map<StoredKind, Partial<Record<Link, LayeredMultiMap<Stored>>>>()
  readonly #base?: ObjectIndex
  /** Counts writes. Unlike a revision's number, it never repeats after a restore. */
  version = 0

  /** With a base, it starts with all of that index's objects, and leaves it alone. */
  constructor(base?: ObjectIndex) {
    this.#objects = new Map(
      Array.from(base ? base.#objects : [], ([kind, all]) => [kind, new LayeredMap(all)]),
    )
    this.#base = base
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
  routesOfGateway = (key: string) => this.referring('ToolRoute', 'gateway', key)
  routesClaiming = (serverId: string) => this.referring('ToolRoute', 'claim', serverId)
  grantsOfRoute = (key: string) => this.referring('ToolGrant', 'route', key)
  grantsOfAgent = (agent: string) => this.referring('AgentGrant', 'agent', agent)
  grantedRoutes = () => this.#linksOf('ToolGrant', 'route').keys()
  grantedAgents = () => this.#linksOf('AgentGrant', 'agent').keys()

  subjectsNamedBy = (kind: StoredKind) => this.#linksOf(kind, 'subject').keys()

  /** The objects of a kind that list a subject, among their subjects or as a member. */
  naming = <K extends StoredKind>(kind: K, subject: string) => this.referring(kind, 'subject', subject)

  referring<K extends StoredKind>(kind: K, link: Link, target: string): ReadonlySet<Stored<K>> {
    return this.#linksOf(kind, link).get(target) as ReadonlySet<Stored<K>>
  }

  /** Stores an object, or with none deletes it. Returns what was there. */
  set(ref: ObjectRef, object: Stored | undefined): Stored | undefined {
    const ofKind = this.#objects.get(ref.kind) ?? new LayeredMap<Stored>()
    this.#objects.set(ref.kind, ofKind)
    this.version++
    const key = keyOf(ref)
    const before = ofKind.get(key)
    if (object) {
      ofKind.set(key, object)
      this.#link(object, 'add')
    } else ofKind.delete(key)
    // Last, so that a subject whom both versions name keeps its set.
    if (before && before !== object) this.#link(before, 'delete')
    return before
  }

  #link(object: Stored, edit: 'add' | 'delete'): void {
    eachReference(object, (link, target) => this.#linksOf(object.kind, link).edit(edit, target, object))
  }

  #linksOf(kind: StoredKind, link: Link): LayeredMultiMap<Stored> {
    const links = this.#links.get(kind) ?? {}
    if (!links[link]) {
      links[link] = new LayeredMultiMap(this.#base ? this.#base.#linksOf(kind, link) : undefined)
      this.#links.set(kind, links)
    }
    return links[link]
  }
}
