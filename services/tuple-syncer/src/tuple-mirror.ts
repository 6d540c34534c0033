import type { TupleEdit } from '@toolplane/fga/owner'
import { isBlock, parseTupleId, scopeOf, type Tuple, tupleId } from '@toolplane/model'
import { type Expiries, PackedScopes } from './packed-scopes.ts'

export interface Difference {
  narrowing: TupleEdit[]
  widening: TupleEdit[]
}

const never = 0

const toTuple = ([id, expiry]: [string, number]): Tuple => {
  const { user, relation, object } = parseTupleId(id)
  return { user, relation, object, expiresAt: expiry === never ? undefined : expiry }
}

const onlyIn = (one: Expiries, other: Expiries): Tuple[] =>
  [...one].filter(([id, expiry]) => other.get(id) !== expiry).map(toTuple)

/** What OpenFGA is believed to hold, by scope, so that a change is compared without reading it. */
export class TupleMirror {
  readonly #scopes = new PackedScopes()

  scopes = (): Iterable<string> => this.#scopes.keys()

  tuplesIn = (scope: string): Tuple[] => Array.from(this.#scopes.open(scope), toTuple)

  record({ action, tuple }: TupleEdit): void {
    const tuples = this.#scopes.open(scopeOf(tuple.object))
    if (action === 'write') tuples.set(tupleId(tuple), tuple.expiresAt ?? never)
    else tuples.delete(tupleId(tuple))
  }

  /** The tuples of a scope that only this mirror has, and those that only `found` has. */
  against(found: TupleMirror, scope: string): { gone: Tuple[]; stray: Tuple[] } {
    const [believed, held] = [this.#scopes.open(scope), found.#scopes.open(scope)]
    return { gone: onlyIn(believed, held), stray: onlyIn(held, believed) }
  }

  /** The edits that turn a scope into `wanted`. A changed expiry is a delete and then a write. */
  compare(scope: string, wanted: Tuple[]): Difference {
    const unwanted = new Map(this.#scopes.open(scope))
    const difference: Difference = { narrowing: [], widening: [] }
    for (const tuple of wanted) {
      const id = tupleId(tuple)
      if (unwanted.get(id) === (tuple.expiresAt ?? never)) unwanted.delete(id)
      else difference[isBlock(tuple) ? 'narrowing' : 'widening'].push({ action: 'write', tuple })
    }
    for (const id of unwanted.keys()) {
      const tuple = parseTupleId(id)
      difference[isBlock(tuple) ? 'widening' : 'narrowing'].push({ action: 'delete', tuple })
    }
    return difference
  }
}
