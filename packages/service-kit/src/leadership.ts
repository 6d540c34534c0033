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
}

export interface Term {
  epoch: number
  /** For how long no other replica can have the lease. At zero or less, this one must promise nothing. */
  remainingMs(): number
}

const leaseMs = 4000
const attemptEveryMs = 300
// The holder's clock may run slower than the database's.
const clockMarginMs = 100

/** Runs `lead` on one replica at a time. Its work is stopped when another takes the lease, or on `stop`. */
export function whileLeading(
  { leases, name, log }: { leases: LeaseStore; name: string; log: Logger },
  lead: (term: Term) => RunningService,
): RunningService {
  const holder = replicaName()
  let current: { epoch: number; until: number; work?: RunningService } | undefined
  let heardAt = -Infinity

  async function stepDown(): Promise<void> {
    const ending = current
    current = undefined
    await ending?.work?.stop()
  }

  const worker = startWorker(
    { task: `reach the lease of ${name}`, log, everyMs: attemptEveryMs },
    async () => {
      const until = performance.now() + leaseMs - clockMarginMs
      const epoch = await leases.hold(name, holder, leaseMs)
      heardAt = performance.now()
      if (current && current.epoch === epoch) {
        current.until = until
        return
      }
      await stepDown()
      if (epoch === undefined) return
      log.info({ epoch }, `leading ${name}`)
      const term: NonNullable<typeof current> = { epoch, until }
      current = term
      term.work = lead({ epoch, remainingMs: () => term.until - performance.now() })
    },
  )

  return {
    unready: () =>
      performance.now() - heardAt > leaseMs ? 'cannot reach Postgres' : current?.work?.unready(),
    async stop() {
      await worker.stop()
      if (!current) return
      await stepDown()
      await leases.release(name, holder).catch((err) => log.warn({ err }, 'the lease is left to run out'))
    },
  }
}
