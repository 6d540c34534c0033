import { shortHash } from '@toolplane/model'
import { z } from 'zod'
import type { Channel } from './bus.ts'

/** Reports are sent on each change and this often. Nothing stores them: the next one says it all again. */
export const reportEveryMs = 1000

/** A replica that has been silent for this long no longer counts as live. */
export const reportLifetimeMs = 5000

/** Asks everyone to report now. */
export const rollCallChannel: Channel<null> = { subject: 'toolplane.roll-call', schema: z.null() }

const leaseHolders = z.array(z.object({ name: z.string(), revision: z.int(), verifiesAgents: z.boolean() }))

const syncReport = z.object({
  /** Every revision up to this one has its tuples written, and is known to every bridge with a lease. */
  through: z.int(),
  /** Later revisions that only took access away, and are in force ahead of the rest. */
  overtaken: z.array(z.int()),
  /** The newest revision that the syncer knows. Its id says which history the numbers are from. */
  head: z.object({ revision: z.int(), id: z.string() }),
  storeId: z.string(),
  bridges: leaseHolders,
  /** Those with a lease. Each serves every gateway that sends it requests. */
  toolsetServers: leaseHolders.optional(),
  /** Scopes that are set aside because OpenFGA refused their tuples, each with its message. */
  rejected: z.record(z.string(), z.string()),
  /** The latest drift that this syncer has found, newest first, each with a few of its scopes. */
  repairs: z.array(z.object({ time: z.string(), tuples: z.int(), scopes: z.array(z.string()) })).optional(),
})

export type SyncReport = z.infer<typeof syncReport>

export const syncReportChannel: Channel<SyncReport> = {
  subject: 'toolplane.report.tuples',
  schema: syncReport,
}

/** Stands for a gateway in subjects and keys, since no user's text may. */
export const gatewayToken = (gateway: string): string => shortHash(gateway)

const gatewayReport = z.object({
  /** `namespace/name` */
  gateway: z.string(),
  replica: z.string(),
  /** The route table that the proxy has been seen to serve. Absent before the first, and while the proxy is down. */
  serving: z.object({ digest: z.string(), revision: z.int(), revisionId: z.string().optional() }).optional(),
  /** It passes requests for Toolsets on to a toolset-server. */
  toolsets: z.boolean().optional(),
  /** Why the newest route table is not served, or why its callers cannot be let in. */
  problem: z.string().optional(),
  /** The proxy has refused the newest config. */
  refused: z.boolean().optional(),
  /** Why a credential cannot be used, by the id of its need. The routes that need it are not served. */
  unusable: z.record(z.string(), z.string()).optional(),
  /** In gateway-api mode, where `serving` is what the controller has accepted: the routes that it has not, by fingerprint. */
  unaccepted: z.record(z.string(), z.object({ reason: z.string(), message: z.string() })).optional(),
  /** Where clients reach this replica, when that is not the gateway's Service. */
  url: z.string().optional(),
  /** Such as `1.5.0`, if the proxy names one. */
  proxyVersion: z.string().optional(),
  /** A replica's last report, unless its proxy starts again. */
  leaving: z.boolean().optional(),
})

export type GatewayReport = z.infer<typeof gatewayReport>

/** With no gateway, the reports of all of them. */
export const gatewayReportChannel = (gateway?: string): Channel<GatewayReport> => ({
  subject: `toolplane.report.gateway.${gateway ? gatewayToken(gateway) : '*'}`,
  schema: gatewayReport,
})

const recheck = z.object({ scopes: z.union([z.array(z.string()), z.literal('all')]) })

export type Recheck = z.infer<typeof recheck>

/** Has the syncer read these scopes from OpenFGA again. It replies when they are right. */
export const recheckChannel: Channel<Recheck, true> = {
  subject: 'toolplane.recheck',
  schema: recheck,
  reply: z.literal(true),
}
