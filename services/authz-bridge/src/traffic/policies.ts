import type { Checker } from '@toolplane/fga/checker'
import { mcpObject, type RouteTraffic, readTrafficPolicy, trafficRelation } from '@toolplane/model'
import { LRUCache } from 'lru-cache'
import type { Deadline } from '../decision/deadline.ts'
import type { StoreFinder } from '../decision/store-finder.ts'
import type { Lease } from '../toolplane/lease.ts'
import { compileLimits, type Limit } from './rate-limiter.ts'

export interface Policy extends Pick<RouteTraffic, 'log'> {
  limits: Limit[]
}

/** Only a bridge without a lease has to wait for it, or can fail. */
export type PolicyOf = (server: string, deadline: Deadline) => Policy | undefined | Promise<Policy>

const compile = (server: string, traffic: RouteTraffic): Policy => ({
  limits: compileLimits(server, traffic),
  log: traffic.log,
})

const storedForMs = 1000
const mostStored = 1000

export function trafficPolicies(
  lease: Pick<Lease, 'current'>,
  checker: Checker,
  stores: StoreFinder<{ storeId: string; modelId: string }>,
): PolicyOf {
  const compiled = new WeakMap<RouteTraffic, Policy>()
  const stored = new LRUCache<string, Policy>({
    max: mostStored,
    ttl: storedForMs,
    ignoreFetchAbort: true,
    async fetchMethod(server) {
      const store = await stores.find()
      if (!store) throw new Error("OpenFGA does not have Toolplane's store yet")
      const users = await checker.readUsers(store.storeId, {
        object: mcpObject(server),
        relation: trafficRelation,
      })
      return compile(server, readTrafficPolicy(users))
    },
  })
  return (server, deadline) => {
    const leased = lease.current()
    if (!leased) return deadline.within(() => stored.forceFetch(server))
    const traffic = leased.index.traffic.get(server)
    if (traffic && !compiled.has(traffic)) compiled.set(traffic, compile(server, traffic))
    return traffic && compiled.get(traffic)
  }
}
