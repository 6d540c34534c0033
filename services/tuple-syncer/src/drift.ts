import type { SyncReport } from '@toolplane/events'
import { registerType, type StoreRef } from '@toolplane/fga'
import { type OpenFgaApi, readObject, readTuples } from '@toolplane/fga/owner'
import { scopeOf, type Tuple } from '@toolplane/model'
import pMap from 'p-map'
import { TupleMirror } from './tuple-mirror.ts'

// Past this many objects, paging through the whole store takes fewer reads.
const mostSingleReads = 1000
const reported = { repairs: 20, scopes: 5 }

/** Finds where OpenFGA differs from the mirror. */
export class Drift {
  /** Newest first. */
  repairs: NonNullable<SyncReport['repairs']> = []
  /** Objects that OpenFGA may hold differently from the mirror. */
  #suspects: Set<string> | 'all' = 'all'

  constructor(
    private readonly api: OpenFgaApi,
    private readonly store: StoreRef,
    private readonly mirror: TupleMirror,
  ) {}

  suspect(objects: Iterable<string> | 'all'): void {
    if (objects === 'all') this.#suspects = 'all'
    else if (this.#suspects !== 'all') for (const object of objects) this.#suspects.add(object)
  }

  /** Runs beside the writes, so it gives only suspects: objects to read again while nothing is being written. */
  async scan(signal: AbortSignal): Promise<void> {
    const found = await this.#readStore(signal)
    for (const scope of this.#scopesOfEither(found)) {
      const { gone, stray } = this.mirror.against(found, scope)
      this.suspect([...gone, ...stray].map(({ object }) => object))
    }
  }

  /** Corrects the mirror from OpenFGA, naming each tuple that it had wrong. No Write may be under way. */
  async correct(signal: AbortSignal, onWrong: (tuple: Tuple) => void): Promise<void> {
    const suspects = this.#suspects
    if (suspects !== 'all' && suspects.size === 0) return
    this.#suspects = new Set()
    const some = suspects !== 'all' && suspects.size <= mostSingleReads ? suspects : undefined
    const found = await (some ? this.#readObjects(some, signal) : this.#readStore(signal)).catch((error) => {
      this.suspect(suspects)
      throw error
    })
    for (const scope of some ? new Set([...some].map(scopeOf)) : this.#scopesOfEither(found)) {
      const { gone, stray } = this.mirror.against(found, scope)
      const missing = gone.filter(({ object }) => some?.has(object) ?? true)
      for (const tuple of missing) this.mirror.record({ action: 'delete', tuple })
      for (const tuple of stray) this.mirror.record({ action: 'write', tuple })
      for (const tuple of [...missing, ...stray]) onWrong(tuple)
    }
  }

  noteRepair(tuples: number, scopes: string[]): void {
    const repair = { time: new Date().toISOString(), tuples, scopes: scopes.slice(0, reported.scopes) }
    this.repairs = [repair, ...this.repairs].slice(0, reported.repairs)
  }

  #scopesOfEither = (found: TupleMirror) => new Set([...this.mirror.scopes(), ...found.scopes()])

  async #readStore(signal: AbortSignal): Promise<TupleMirror> {
    const found = new TupleMirror()
    for await (const page of readTuples(this.api, this.store.storeId)) {
      signal.throwIfAborted()
      for (const tuple of page)
        if (!tuple.object.startsWith(`${registerType}:`)) found.record({ action: 'write', tuple })
    }
    return found
  }

  async #readObjects(objects: ReadonlySet<string>, signal: AbortSignal): Promise<TupleMirror> {
    const found = new TupleMirror()
    const read = async (object: string) => {
      for (const tuple of await readObject(this.api, this.store.storeId, object))
        found.record({ action: 'write', tuple })
    }
    await pMap(objects, read, { concurrency: 8, signal })
    return found
  }
}
