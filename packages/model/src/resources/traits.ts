import type { Traits } from './descriptor.ts'
import { internalKinds, kinds } from './kinds.ts'
import type { Kind } from './specs.ts'
import type { StoredKind } from './stored.ts'

const all = new Map(Object.entries({ ...kinds, ...internalKinds })) as Map<string, Traits>

/** A kind that this version does not know, as from a newer server, has none. */
export const traitsOf = (kind: string): Traits => all.get(kind) ?? {}

export const kindsWhere = (holds: (traits: Traits) => unknown): StoredKind[] =>
  [...all.keys()].filter((kind) => holds(traitsOf(kind))) as StoredKind[]

type KindWith<Trait> = { [K in Kind]: (typeof kinds)[K] extends Trait ? K : never }[Kind]

export type GrantKind = KindWith<{ gives: 'access' }>
export const grantKinds = kindsWhere(({ gives }) => gives === 'access') as GrantKind[]
export const roleKinds = kindsWhere(({ gives }) => gives === 'role') as KindWith<{ gives: 'role' }>[]

export const isGrant = <Object extends { kind: string }>(
  object: Object | undefined,
): object is Object & { kind: GrantKind } => !!object && traitsOf(object.kind).gives === 'access'

/** Whether a gateway serves it, so that it may hold a claim to the default one. */
export const takesGateway = (kind: StoredKind): boolean => !!traitsOf(kind).references?.gateway
