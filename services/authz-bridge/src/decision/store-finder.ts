import { LRUCache } from 'lru-cache'

export interface StoreFinder<Store> {
  /** Nothing when there is no such store, which is not remembered. */
  find(): Promise<Store | undefined>
  /** After it turned out to be deleted. */
  forget(store: Store): void
}

const rememberMs = 5000

/** Looks a store up once for all who wait, and again now and then, in case it or its model was replaced. */
export function storeFinder<Store extends object>(
  name: string,
  lookUp: (name: string) => Promise<Store | undefined>,
): StoreFinder<Store> {
  const stores = new LRUCache<string, Store>({ max: 1, ttl: rememberMs, fetchMethod: (key) => lookUp(key) })
  return {
    find: () => stores.fetch(name),
    forget(store) {
      if (stores.peek(name) === store) stores.delete(name)
    },
  }
}
