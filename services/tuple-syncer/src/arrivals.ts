export interface Arrival {
  /** Absent when no one revision is the cause. */
  revision?: number
  /** Whether the revision holds nothing but revocations. That is slow to find for a large one, and seldom matters. */
  revokes?: () => boolean
  scopes: string[]
}

// Later rounds do not pause, or a stream of large writes could keep a pass from ever ending.
const pausingRounds = 3

/** The scopes that must be compared again, oldest first. */
export class Arrivals {
  readonly #waiting: Arrival[] = []

  isEmpty = (): boolean => this.#waiting.length === 0

  add(arrival: Arrival): void {
    this.#waiting.push(arrival)
  }

  /**
   * Visits their scopes, in steps. Those that arrive during a pause are visited again, so at the end every visit is of
   * the newest revision. The arrivals stay until `settle`.
   */
  *visit(onScope: (scope: string) => void): Generator<void, Arrival[]> {
    const visited: Arrival[] = []
    for (let round = 0; visited.length < this.#waiting.length; round++) {
      const fresh = this.#waiting.slice(visited.length)
      for (const arrival of fresh) {
        // Should this pass fail, the next could not tell which revision added what, so they lose their numbers.
        this.#waiting[visited.length] = { scopes: arrival.scopes }
        visited.push(arrival)
      }
      for (const scope of new Set(fresh.flatMap(({ scopes }) => scopes))) {
        onScope(scope)
        if (round < pausingRounds) yield
      }
    }
    return visited
  }

  settle(visited: Arrival[]): void {
    this.#waiting.splice(0, visited.length)
  }
}
