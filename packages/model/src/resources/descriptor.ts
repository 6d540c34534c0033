import type { Stored, StoredKind } from './stored.ts'

/** What an object can refer to. Each is also the first word of a term that Postgres stores. */
export type Relation = 'route' | 'gateway' | 'server' | 'claim' | 'agent' | 'person' | 'request'

type SpecOf<K extends StoredKind> = NonNullable<Stored<K>['spec']>
type ListsIn<Spec> = {
  [Field in keyof Spec]-?: Spec[Field] extends string[] | undefined ? Field : never
}[keyof Spec]

/** All that generic code knows of a kind, as it reads it. */
export interface Traits<Object = Stored, Spec = unknown, List = string> {
  /** The fields of the spec that list subjects. */
  subjects?: readonly List[]
  /** The lists of tool names and globs in the spec, by their dotted paths. */
  tools?: (spec: Spec) => Record<string, string[] | undefined>
  /** `spec.route` names the route, in its own namespace, that it is part of and is deleted with. */
  onRoute?: boolean
  /** What else it refers to. These are indexed, and recorded in history. */
  references?: { [R in Exclude<Relation, 'route'>]?: (object: Object) => string | string[] | undefined }
  /** It says what the thing of its own namespace and name is, so whatever refers to that thing depends on it. */
  defines?: 'route' | 'gateway' | 'server' | 'team'
  /** Whether this version bears on how its route is served. Absent: every version does. */
  reroutes?: (object: Object) => boolean
  /** It applies without being referred to. One that defines something defines every such thing. */
  global?: true
  /** It ends at `spec.expiresAt`. */
  expires?: boolean
  /** What its subjects get: calls through a gateway, or a role in the API. */
  gives?: 'access' | 'role'
  /** What it narrows. From a cluster it is stored before that, and binds until it is wholly deleted. */
  restricts?: 'everything' | 'gateway' | 'route'
  /** Only a write that names it ends it. A prune, a rollback and an invalid version do not. */
  sticky?: true
  /** The least role that writes it, in its namespace or across the cluster. Absent: only Toolplane does. */
  writer?: 'editor' | 'admin' | 'cluster admin'
  /** In a cluster, another operator writes its status. */
  foreignStatus?: true
}

export type TraitsOf<K extends StoredKind> = Traits<Stored<K>, SpecOf<K>, ListsIn<SpecOf<K>>>

/** A kind whose schema has the field must state the trait, and no other kind may. */
type GoesWith<K extends StoredKind, Field, Trait extends keyof Traits> = Field extends keyof SpecOf<K>
  ? Record<Trait, unknown>
  : Partial<Record<Trait, never>>

/** A kind that users write. Its type follows from the kind's schema. */
export type Descriptor<K extends StoredKind> = TraitsOf<K> & {
  apiVersion: string
  plural: string
  /** For the reference pages. */
  summary: string
} & ({ namespaced: true; writer: string } | { namespaced: false; writer: 'cluster admin' }) &
  GoesWith<K, 'route', 'onRoute'> &
  GoesWith<K, 'expiresAt', 'expires'> &
  ('subjects' extends keyof SpecOf<K> ? { subjects: unknown } : unknown)
