import type { TupleEdit } from '@toolplane/fga/owner'
import { isBlock, parseTupleId, scopeOf, type Tuple, tupleId } from '@toolplane/model'

export interface Difference {
  narrowing: TupleEdit[]
  widening: TupleEdit[]
}

const never = 0

/** What OpenFGA is believed to hold, by scope, so that a change is compared without reading it. */
export class TupleMirror {
  readonly #scopes = new Map<string, Map<string, number>>()

  scopes = (): Iterable<string> => this.#scopes.keys()

  tuplesIn(scope: string): Tuple[] {
    return Array.from(this.#scopes.get(scope) ?? [], ([id, expiry]) => ({
      ...parseTupleId(id),
      expiresAt: expiry === never ? undefined : expiry,
    }))
  }

  has(tuple: Tuple): boolean {
    return this.#scopes.get(scopeOf(tuple.object))?.get(tupleId(tuple)) === (tuple.expiresAt ?? never)
  }

  record({ action, tuple }: TupleEdit): void {
    const scope = scopeOf(tuple.object)
    const tuples = this.#scopes.get(scope) ?? new Map<string, number>()
    if (action === 'write') tuples.set(tupleId(tuple), tuple.expiresAt ?? never)
    else tuples.delete(tupleId(tuple))
    if (tuples.size > 0) this.#scopes.set(scope, tuples)
    else this.#scopes.delete(scope)
  }

  /** The edits that turn a scope into `wanted`. A changed expiry is a delete and then a write. */
  compare(scope: string, wanted: Tuple[]): Difference {
    const unwanted = new Map(this.#scopes.get(scope))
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
