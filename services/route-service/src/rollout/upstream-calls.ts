import { reportEveryMs } from '@toolplane/events'
import type { CallTally, WatchedMethod } from '@toolplane/events/call-reports'
import type { Refusal, ResolvedRoute, World } from '@toolplane/model'
import { type Finding, yes } from './conditions.ts'

// Fewer may be one caller's mistake.
const failuresInARow = 3
// A request that is younger may only be slow.
const patienceMs = 10_000
// One bridge's count of a request may arrive after another's word of its result.
const crossingMs = 2 * reportEveryMs
// For this long a caller's success outweighs a failed probe, since the prober may lack a way that the gateway has.
const successCountsMs = 300_000

/** The probe's reasons that are the upstream's fault. */
const upstreamFaults = [
  'UpstreamUnreachable',
  'UpstreamNotMcp',
  'UpstreamRedirects',
  'WrongTransport',
  'CredentialUnusable',
]

const nouns: Record<WatchedMethod, string> = { initialize: 'attempts to connect', 'tools/call': 'tool calls' }

/** The requests of one method since the last that succeeded. */
interface Streak {
  since: Date
  /** When the first few were heard of. Later ones change nothing. */
  heardAt: number[]
  /** How many of those have had their time. */
  overdue: number
}

interface Watched {
  server: string
  succeededAt: Partial<Record<WatchedMethod, number>>
  streaks: Map<WatchedMethod, Streak>
}

/** How callers have fared at each upstream since this replica started, from the bridges' reports. */
export class UpstreamCalls {
  readonly #world: World
  readonly #byFingerprint = new Map<string, Watched>()

  constructor(world: World) {
    this.#world = world
  }

  /** Says whether a route's status may have changed. */
  hear({ server, fingerprint, method, allowed, succeeded }: CallTally): boolean {
    const isFirst = !this.#byFingerprint.has(fingerprint)
    const watched: Watched = this.#byFingerprint.get(fingerprint) ?? {
      server,
      succeededAt: {},
      streaks: new Map(),
    }
    this.#byFingerprint.set(fingerprint, watched)
    const { succeededAt, streaks } = watched
    const now = performance.now()
    if (succeeded) {
      const wasOverdue = [...streaks.values()].some(({ overdue }) => overdue > 0)
      succeededAt[method] = now
      // A call that succeeds shows that callers can connect too.
      for (const ended of [method, 'initialize'] as const) streaks.delete(ended)
      return isFirst || wasOverdue
    }
    if (allowed === 0 || now - (succeededAt[method] ?? -Infinity) < crossingMs) return false
    const streak = streaks.get(method) ?? { since: new Date(), heardAt: [], overdue: 0 }
    streaks.set(method, streak)
    streak.heardAt.push(...Array(Math.min(allowed, failuresInARow - streak.heardAt.length)).fill(now))
    return false
  }

  /** Gives up on requests that have had their time, forgets routes that are gone, and says whether that is news. */
  expire(): boolean {
    let news = false
    for (const [fingerprint, { server, streaks }] of this.#byFingerprint) {
      if (this.#world.servedAs(server)?.config.fingerprint !== fingerprint)
        this.#byFingerprint.delete(fingerprint)
      for (const streak of streaks.values()) {
        const overdue = streak.heardAt.filter((time) => performance.now() - time > patienceMs).length
        news ||= overdue !== streak.overdue
        streak.overdue = overdue
      }
    }
    return news
  }

  /** Why a route that is served does its callers no good, if that is so. */
  fault({ config }: ResolvedRoute, probed?: Refusal): Finding | undefined {
    const { streaks = [], succeededAt = {} } = this.#byFingerprint.get(config.fingerprint) ?? {}
    let works = Object.values(succeededAt).some((time) => performance.now() - time < successCountsMs)
    for (const [method, { since, overdue }] of streaks) {
      works &&= overdue === 0
      if (overdue < failuresInARow) continue
      const lately = `all ${nouns[method]} since ${since.toISOString().replace(/\.\d+/, '')}`
      return yes('CallsFailing', `${lately} have failed at the upstream, or had no answer from it`)
    }
    return probed && !works && upstreamFaults.includes(probed.reason)
      ? yes(probed.reason, probed.message)
      : undefined
  }
}
