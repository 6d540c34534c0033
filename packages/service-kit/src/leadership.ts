import { randomBytes } from 'node:crypto'
import { hostname } from 'node:os'
import type { Logger } from 'pino'
import type { RunningService } from './service.ts'
import { startWorker } from './worker.ts'

/** Names one run of one service, for leases and acknowledgements. */
export const replicaName = (): string =>
  `${hostname().replace(/[^\w-]/g, '-')}-${randomBytes(4).toString('hex')}`

export interface LeaseStore {
  /** Takes or renews the lease. Gives its epoch, which rises with each new holder, or nothing if another has it. */
  hold(name: string, holder: string, ttlMs: number): Promise<number | undefined>
  release(name: string, holder: string): Promise<void>
  /** The least time between a holder's renewals, where they are costly. */
  renewEveryMs?: number
}

export interface Term {
  epoch: number
  /** For how long no other replica can have the lease. At zero or less, this one must promise nothing. */
  remainingMs(): number
}

export interface LeadershipOptions {
  leases: LeaseStore
  name: string
  log: Logger
  /** What this replica lacks for the work, leading or not. While it lacks anything, it gives way to one that does not. */
  unfit?(): string | undefined
}

const leaseMs = 4000
const attemptEveryMs = 300
// The holder's clock may run slower than the database's.
const clockMarginMs = 100
const offerMs = 1500
// Replicas notice a shared outage, and its end, at different times. That is no reason to change leaders.
const giveWayAfterMs = 2000

/** Runs `lead` on one replica at a time. Its work is stopped when another takes the lease, or on `stop`. */
export function whileLeading(
  { leases, name, log, unfit }: LeadershipOptions,
  lead: (term: Term) => RunningService,
): RunningService {
  const holder = replicaName()
  /** A second lease, which a fit standby holds. Without one, an unfit leader stays and does what it can. */
  const offer = `${name} standby`
  let current: { epoch: number; until: number; work?: RunningService } | undefined
  let heardAt = -Infinity
  let outdoneSince: number | undefined

  async function stepDown(): Promise<void> {
    const ending = current
    current = undefined
    await ending?.work?.stop()
  }

  /** The work ends first, and with it all that was promised under the lease. */
  async function resign(): Promise<void> {
    if (!current) return
    await stepDown()
    await leases.release(name, holder).catch((err) => log.warn({ err }, 'the lease is left to run out'))
  }

  async function givesWay(): Promise<boolean> {
    const cause = unfit?.()
    // Holding it for no time withdraws this replica's offer, and fails if another's stands.
    const outdone = cause !== undefined && (await leases.hold(offer, holder, 0)) === undefined
    outdoneSince = outdone ? (outdoneSince ?? performance.now()) : undefined
    if (outdoneSince === undefined) return false
    heardAt = performance.now()
    if (current && heardAt - outdoneSince < giveWayAfterMs) return false
    if (current) log.warn({ cause }, `leaving ${name} to a standby`)
    await resign()
    return true
  }

  const worker = startWorker(
    { task: `reach the lease of ${name}`, log, everyMs: attemptEveryMs },
    async () => {
      if (await givesWay()) return
      const until = performance.now() + leaseMs - clockMarginMs
      if (current && until - current.until < (leases.renewEveryMs ?? 0)) return
      const epoch = await leases.hold(name, holder, leaseMs)
      heardAt = performance.now()
      if (current && current.epoch === epoch) {
        current.until = until
        return
      }
      await stepDown()
      if (epoch === undefined) {
        if (unfit && !unfit()) await leases.hold(offer, holder, offerMs)
        return
      }
      log.info({ epoch }, `leading ${name}`)
      const term: NonNullable<typeof current> = { epoch, until }
      current = term
      term.work = lead({ epoch, remainingMs: () => term.until - performance.now() })
    },
  )

  return {
    unready: () =>
      unfit?.() ??
      (performance.now() - heardAt > leaseMs ? 'cannot reach Postgres' : current?.work?.unready()),
    async stop() {
      await worker.stop()
      await resign()
    },
  }
}
