import { limits } from '@toolplane/model'

/**
 * Whether one list of one route is worth waiting for. It takes two callers to say that it is not, since a server may be
 * slow only for one caller's account, or for what their client sent.
 */
export class Pace {
  #lastMiss?: { subject: string; at: number }
  #slowUntil = 0

  get isSlow(): boolean {
    return Date.now() < this.#slowUntil
  }

  /** A quick failure, such as a refusal, counts neither way. Nor does a miss without a `subject`. */
  async time<Result>(subject: string | undefined, waitMs: number, fetch: () => Promise<Result>) {
    let late = false
    const timer = setTimeout(() => {
      late = true
      if (subject) this.#miss(subject)
    }, waitMs)
    const result = await fetch().finally(() => clearTimeout(timer))
    if (!late) {
      this.#lastMiss = undefined
      this.#slowUntil = 0
    }
    return result
  }

  #miss(subject: string): void {
    // From the other caller's miss, so that no one can prolong it alone.
    if (this.#lastMiss && this.#lastMiss.subject !== subject)
      this.#slowUntil = this.#lastMiss.at + limits.slowRouteSeconds * 1000
    this.#lastMiss = { subject, at: Date.now() }
  }
}
