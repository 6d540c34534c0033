import { registerType, type StoreRef } from '@toolplane/fga'
import { type OpenFgaApi, readObject, readTuples } from '@toolplane/fga/owner'
import { scopeOf, type Tuple } from '@toolplane/model'
import pMap from 'p-map'
import { TupleMirror } from './tuple-mirror.ts'

// Past this many objects, paging through the whole store takes fewer reads.
const mostSingleReads = 1000

async function readStore(api: OpenFgaApi, { storeId }: StoreRef, signal: AbortSignal): Promise<TupleMirror> {
  const found = new TupleMirror()
  for await (const page of readTuples(api, storeId)) {
    signal.throwIfAborted()
    for (const tuple of page)
      if (!tuple.object.startsWith(`${registerType}:`)) found.record({ action: 'write', tuple })
  }
  return found
}

/** The tuples of these scopes that only one side has. */
function disagreements(believed: TupleMirror, found: TupleMirror, scopes: Iterable<string>) {
  const onlyIn = (one: TupleMirror, other: TupleMirror): Tuple[] =>
    [...new Set(scopes)].flatMap((scope) => one.tuplesIn(scope).filter((tuple) => !other.has(tuple)))
  return { gone: onlyIn(believed, found), stray: onlyIn(found, believed) }
}

/** Runs beside the writes, so it gives only suspects: objects to read again while nothing is being written. */
export async function findSuspects(
  api: OpenFgaApi,
  store: StoreRef,
  mirror: TupleMirror,
  signal: AbortSignal,
): Promise<string[]> {
  const found = await readStore(api, store, signal)
  const { gone, stray } = disagreements(mirror, found, [...mirror.scopes(), ...found.scopes()])
  return [...gone, ...stray].map(({ object }) => object)
}

/** Corrects the mirror from OpenFGA, and gives the tuples that it had wrong. No Write may be under way. */
export async function correctMirror(
  api: OpenFgaApi,
  store: StoreRef,
  mirror: TupleMirror,
  objects: ReadonlySet<string> | 'all',
  signal: AbortSignal,
): Promise<Tuple[]> {
  const some = objects !== 'all' && objects.size <= mostSingleReads ? objects : undefined
  const found = some ? new TupleMirror() : await readStore(api, store, signal)
  const read = async (object: string) => {
    for (const tuple of await readObject(api, store.storeId, object)) found.record({ action: 'write', tuple })
  }
  await pMap(some ?? [], read, { concurrency: 8, signal })

  const scopes = some ? [...some].map(scopeOf) : [...mirror.scopes(), ...found.scopes()]
  const { gone, stray } = disagreements(mirror, found, scopes)
  const missing = gone.filter(({ object }) => some?.has(object) ?? true)
  for (const tuple of missing) mirror.record({ action: 'delete', tuple })
  for (const tuple of stray) mirror.record({ action: 'write', tuple })
  return [...missing, ...stray]
}
