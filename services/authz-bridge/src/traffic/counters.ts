import { limits } from '@toolplane/model'
import { LRUCache } from 'lru-cache'
import { Counter } from './counter.ts'

/** A bounded number of counters. Whoever keeps calling keeps theirs, even while they are refused. */
export class Counters {
  /** How many were dropped for room while they still held calls. */
  forgotten = 0
  readonly #counters: LRUCache<string, Counter>

  constructor(most: number = limits.rateCounters) {
    // With `max`, the cache would take all its memory at the start.
    this.#counters = new LRUCache({
      maxSize: most,
      sizeCalculation: () => 1,
      dispose: (counter, _, why) => {
        if (why === 'evict' && counter.total(performance.now()) > 0) this.forgotten++
      },
    })
  }

  get size(): number {
    return this.#counters.size
  }

  open(key: string, periodMs: number): Counter {
    const known = this.#counters.get(key)
    if (known) return known
    const counter = new Counter(key, periodMs)
    this.#counters.set(key, counter)
    return counter
  }

  /** Drops those that hold no calls, so that they take no room from the rest, which it gives, idlest first. */
  sweep(now: number): Counter[] {
    const live: Counter[] = []
    for (const counter of [...this.#counters.rvalues()] as Counter[]) {
      if (counter.total(now) > 0) live.push(counter)
      else this.#counters.delete(counter.key)
    }
    return live
  }
}
