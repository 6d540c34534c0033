import type { Lookups } from '@toolplane/fga/access-checks'
import type { Checker } from '@toolplane/fga/checker'
import { barrierRegister } from '@toolplane/fga/registers'
import type { StoreRef } from '@toolplane/fga/settings'
import { storedLookups } from '@toolplane/fga/stored-lookups'
import { judgeStored } from '@toolplane/fga/stored-terms'
import type { Terms } from '@toolplane/model'
import { union } from 'es-toolkit'
import { LRUCache } from 'lru-cache'
import { type StoreFinder, storeFinder } from '../decision/store-finder.ts'
import type { ChangedTools } from './changed-tools.ts'
import { grantedGroups } from './granted-groups.ts'
import type { Lease } from './lease.ts'
import type { Source } from './source.ts'

interface Store extends StoreRef {
  /** As last read. It never returns to an earlier value, so any read before a check serves as the first of two. */
  barrier: string
}

export const toolplaneStore = (checker: Checker, storeName: string): StoreFinder<Store> =>
  storeFinder(storeName, async (name) => {
    const storeId = await checker.findStore(name)
    const modelId = storeId && (await checker.newestModel(storeId))
    if (!storeId || !modelId) return undefined
    return { storeId, modelId, barrier: await checker.readRegister(storeId, barrierRegister) }
  })

const spelt = new LRUCache<string, Terms>({
  maxSize: 4 * 1024 * 1024,
  sizeCalculation: (terms) => 1000 + JSON.stringify(terms).length,
})

/** Decides with no lease, from OpenFGA alone. */
export const storedSource =
  (
    checker: Checker,
    stores: StoreFinder<Store>,
    changed: ChangedTools,
    lastIndex: Lease['lastIndex'],
  ): Source =>
  (question, actions, deadline) =>
    deadline.within(async () => {
      const store = await stores.find()
      if (!store) throw new Error("OpenFGA does not have Toolplane's store yet")
      const { storeId, barrier } = store
      const stored = storedLookups(question)
      const lookups: Lookups = {
        ...stored,
        tool: (name) => (changed.on(question.server)?.has(name) ? 'tool_not_approved' : stored.tool(name)),
      }
      const [judgement, exists] = await Promise.all([
        judgeStored(question, lookups, actions, { checker, store, now: Date.now, spelt }),
        checker.storeExists(storeId),
      ])
      if (!exists) {
        stores.forget(store)
        return undefined
      }
      if (judgement.reasons.includes('allowed')) {
        store.barrier = await checker.readRegister(storeId, barrierRegister)
        if (store.barrier !== barrier) return undefined
      }
      // Not all of the token's groups, which are no business of whoever reads this route's log.
      const groups = union(...grantedGroups(question, lastIndex()))
      return { ...judgement, groups }
    })
