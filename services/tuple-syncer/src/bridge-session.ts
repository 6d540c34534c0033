import { setTimeout } from 'node:timers/promises'
import type { Bus, Channel, IndexPiece, LeaseRequest } from '@toolplane/events'

const replyTimeoutMs = 2000
// The bridge's clock may run slower than this one.
const clockMarginMs = 50

/** One bridge's lease, and the ordered pushes that keep it true. */
export class BridgeSession {
  readonly request: LeaseRequest
  /** The newest revision that the bridge has acknowledged. */
  revision = 0
  readonly #bus: Bus
  readonly #channel: Channel<IndexPiece, boolean>
  readonly #left = new AbortController()
  #expiresAt?: number
  #broken = false
  #pushes: Promise<void> = Promise.resolve()

  constructor(bus: Bus, channel: Channel<IndexPiece, boolean>, request: LeaseRequest) {
    this.#channel = channel
    this.#bus = bus
    this.request = request
  }

  #remainingMs = (): number =>
    this.#left.signal.aborted ? 0 : (this.#expiresAt ?? -Infinity) + clockMarginMs - performance.now()

  /** Whether the bridge may be answering from its index. */
  leased = (): boolean => this.#remainingMs() > 0

  /** A lapsed session stays over: pushes were not waited for, so a renewal could revive an old index. */
  over = (): boolean =>
    this.#broken || this.#left.signal.aborted || (this.#expiresAt !== undefined && !this.leased())

  grant(ttlMs: number): number {
    if (this.over() || ttlMs <= 0) return 0
    this.#expiresAt = Math.max(this.#expiresAt ?? 0, performance.now() + ttlMs)
    return ttlMs
  }

  leave(): void {
    this.#left.abort()
  }

  /** Resolves when the bridge can no longer answer from anything older: it has replied, or has no lease. */
  async push(pieces: IndexPiece[], revision: number): Promise<void> {
    this.#pushes = this.#pushes.then(() => this.#send(pieces, revision))
    if (!this.leased()) return
    await this.#pushes
    // Silence may be a partition, behind which the bridge goes on serving until its lease runs out.
    while (this.#broken && this.leased()) {
      await setTimeout(this.#remainingMs(), undefined, { signal: this.#left.signal }).catch(() => {})
    }
  }

  /** Runs `then` at a moment when no push is outstanding. */
  async whenDrained<Result>(then: () => Result): Promise<Result> {
    for (let awaited: Promise<void> | undefined; awaited !== this.#pushes; await awaited)
      awaited = this.#pushes
    return then()
  }

  async #send(pieces: IndexPiece[], revision: number): Promise<void> {
    try {
      for (const piece of pieces) {
        if (this.over()) return
        if (!(await this.#bus.request(this.#channel, piece, replyTimeoutMs))) this.leave()
      }
      this.revision = revision
    } catch {
      this.#broken = true
    }
  }
}
