import type { Bus } from '@toolplane/events'
import { limits } from '@toolplane/model'
import type { Runtime } from '@toolplane/service-kit'
import { LRUCache } from 'lru-cache'
import { Pool } from 'undici'
import { ClientStates } from './client-states.ts'
import type { Directory } from './directory/directory.ts'
import { Mailbox, streamAddress } from './mailbox.ts'
import { Listings } from './members/listings.ts'
import { MemberSessions } from './members/member-sessions.ts'
import { Negotiator } from './members/negotiate.ts'
import { ParkedCalls } from './members/parked-calls.ts'
import { followStreams } from './members/server-messages.ts'
import { SessionStore } from './members/session-store.ts'
import { toolsetMetrics } from './metrics.ts'
import { Quota } from './quota.ts'
import { ToolSearch } from './search/tool-search.ts'
import type { Settings } from './settings.ts'

export type Context = ReturnType<typeof createContext>

/** What all requests share. */
export function createContext(
  settings: Settings,
  bus: Bus,
  directory: Directory,
  { log, metrics: registry }: Runtime,
) {
  const quotas = {
    requests: new Quota(limits.toolsetRequestsPerCaller, limits.toolsetRequests),
    streams: new Quota(limits.toolsetStreamsPerCaller, limits.toolsetStreams),
    bytes: new Quota(limits.toolsetBytesPerCaller, limits.toolsetBytes, limits.smallBodyBytes),
  }
  const mailbox = new Mailbox(bus)
  const negotiator = new Negotiator()
  const listings = new Listings(negotiator, mailbox, settings.TOOLPLANE_TOOLSET_LIST_DEADLINE_SECONDS * 1000)
  const metrics = toolsetMetrics(registry, () => ({
    streams: quotas.streams.total,
    leased: directory.leased(),
  }))
  const sessions = new MemberSessions(
    new SessionStore(bus),
    negotiator,
    followStreams(listings, mailbox),
    (cause) => metrics.memberSessions.inc({ cause }),
  )
  const pools = new Map<string, Pool>()

  return {
    log,
    directory,
    quotas,
    waiting: {
      byRoute: new Quota(limits.toolsetRequestsPerRoute, Infinity),
      byCallerAndRoute: new Quota(limits.toolsetRequestsPerCallerAndRoute, Infinity),
    },
    metrics,
    mailbox,
    listings,
    sessions,
    parked: new ParkedCalls(mailbox, quotas.bytes),
    search: new ToolSearch(),
    states: new ClientStates(mailbox, (key) => {
      sessions.forget(key)
      mailbox.deliver(streamAddress(key), '')
    }),
    /** The digest of the offer that each client last listed here. */
    listed: new LRUCache<string, string>({ max: limits.toolsetSessions }),
    /** A call may be silent for as long as its client will wait. */
    gatewayAt(url: string): Pool {
      const pool = pools.get(url) ?? new Pool(new URL(url).origin, { headersTimeout: 0, bodyTimeout: 0 })
      pools.set(url, pool)
      return pool
    },
    async close() {
      sessions.clear()
      await Promise.all([...pools.values()].map((pool) => pool.destroy()))
    },
  }
}
