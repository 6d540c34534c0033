import type { AccountLinkSpec } from './account-link.ts'
import type { CatalogSpec } from './catalog.ts'
import type { Manager } from './names.ts'
import type { GatewayPolicySpec } from './policies.ts'
import type { AccessRequestSpec } from './requests.ts'
import type { Kind, Spec } from './specs.ts'

/** Besides users' kinds, Toolplane stores some of its own, so that access follows from history alone. */
type StoredSpecs = { [K in Kind]: Spec<K> } & {
  AccessRequest: AccessRequestSpec
  AccountLink: AccountLinkSpec
  ToolCatalog: CatalogSpec
  GatewayDefaults: GatewayPolicySpec & { consoleUrl?: string; apiAudiences?: string[] }
}

export type StoredKind = keyof StoredSpecs

export interface ObjectRef<K extends StoredKind = StoredKind> {
  kind: K
  /** Empty for a cluster kind. */
  namespace: string
  name: string
}

/** Why something is not in force: a documented reason, and a sentence with the remedy. */
export interface Refusal {
  reason: string
  message: string
}

/** What a route or a Toolset was given when it was written, and keeps while other objects come and go. */
export interface RouteClaim {
  /** A route's. */
  serverId?: string
  /** The revision that first claimed this id. The earliest claim is served. */
  since: number
  /** Orders the claims of one revision, lowest first. An export states it. */
  rank?: number
  /** The name of the default gateway, for one that names none. */
  defaultGateway?: string
}

interface DeclaredOf<K extends StoredKind> extends ObjectRef<K> {
  labels?: Record<string, string>
  annotations?: Record<string, string>
  /** Absent when withdrawn. */
  spec?: StoredSpecs[K]
  /** A ToolServer's `status.url`. */
  url?: string
  /** Set when a manager that cannot take a refusal, such as a cluster, holds an unusable version. */
  withdrawn?: Refusal
  /** While it is withdrawn: the gateway that a route was on, or the clients or headers that a policy listed. */
  lastValid?: { headers?: string[]; gateway?: string; agentClients?: Record<string, string> }
  /** Which version of its source, such as a cluster object, this is. */
  source?: { uid: string; generation: number; createdAt: string }
}

export interface StoredOf<K extends StoredKind> extends DeclaredOf<K> {
  manager: Manager
  /** Counts changes to the spec. */
  generation: number
  /** The revision of the last change, and the ETag. */
  revision: number
  createdAt: string
  claim?: RouteClaim
  /** Its expiry has been recorded. A grant then gives no tuples. */
  expired?: true
}

/** An object as its writer states it. */
export type Declared<K extends StoredKind = StoredKind> = { [P in K]: DeclaredOf<P> }[K]

export type Stored<K extends StoredKind = StoredKind> = { [P in K]: StoredOf<P> }[K]

/** One object's part in a revision. `before` is absent on creation, and `after` on deletion. */
export interface Change extends ObjectRef {
  before?: Stored
  after?: Stored
  /** Who made it, when that is not the revision's actor. */
  actor?: string
}

export type ChangeAction = 'create' | 'update' | 'delete'

export const actionOf = ({ before, after }: Change): ChangeAction =>
  after ? (before ? 'update' : 'create') : 'delete'

export const refOf = ({ kind, namespace, name }: ObjectRef): ObjectRef => ({ kind, namespace, name })

export const keyOf = ({ namespace, name }: { namespace: string; name: string }): string =>
  namespace ? `${namespace}/${name}` : name

export function splitKey(key: string): { namespace: string; name: string } {
  const slash = key.indexOf('/')
  return { namespace: key.slice(0, Math.max(slash, 0)), name: key.slice(slash + 1) }
}

export const describeRef = (ref: { kind: string; namespace: string; name: string }): string =>
  `${ref.kind} ${keyOf(ref)}`

export const gatewayDefaultsRef: ObjectRef<'GatewayDefaults'> = {
  kind: 'GatewayDefaults',
  namespace: '',
  name: 'installation',
}

export interface Revision {
  number: number
  /** Random. After a restore from backup a number is used again, but an id never is. */
  id: string
  parentId: string
  time: Date
  actor: string
  reason?: string
  /** The W3C trace context of the request that made it. */
  traceparent?: string
  changes: Change[]
}
