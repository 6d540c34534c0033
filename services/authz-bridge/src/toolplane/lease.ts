import type { IndexPush } from '@toolplane/events'
import { type HeldLease, holdLease } from '@toolplane/events/hold-lease'
import type { LeaseOptions } from '@toolplane/events/lease-session'
import type { StoreRef } from '@toolplane/fga/settings'
import type { Caches, Leased } from './leased-source.ts'
import { RouteIndex } from './route-index.ts'

export interface Lease extends HeldLease<Leased> {
  /** As last heard. It may be stale, so nothing is allowed on its word. */
  lastIndex(): RouteIndex | undefined
}

interface Options extends Omit<LeaseOptions<IndexPush, Leased>, 'holder' | 'begin'> {
  cachesFor(index: RouteIndex, store: StoreRef): Caches
  onPush(push: IndexPush): void
}

/** Each session has an index and caches of its own. */
export function startLease({ cachesFor, onPush, ...options }: Options): Lease {
  const lease = holdLease<IndexPush, Leased>({
    ...options,
    holder: 'bridge',
    begin(held) {
      const index = new RouteIndex()
      let caches: Caches | undefined
      return (push) => {
        index.apply(push)
        onPush(push)
        if (push.store) caches = cachesFor(index, push.store)
        return caches && { ...caches, index, revision: push.revision, held }
      }
    },
  })
  return { ...lease, lastIndex: () => lease.last()?.index }
}
