import { limits, splitKey } from '@toolplane/model'
import { maxBy } from 'es-toolkit'
import { LRUCache } from 'lru-cache'
import { Counter } from './counter.ts'

interface Share {
  counters: LRUCache<string, Counter>
  /** The cache keeps the memory for this many. */
  peak: number
}

/**
 * A bounded number of counters, whose keys begin with `NAMESPACE/`. A dropped counter lifts a limit, so room is taken
 * from the namespace that has the most. There, whoever keeps calling keeps theirs, even while they are refused.
 */
export class Counters {
  size = 0
  /** How many were dropped for room while they still held calls. */
  forgotten = 0
  readonly #shares = new Map<string, Share>()

  constructor(private readonly most: number = limits.rateCounters) {}

  open(key: string, periodMs: number): Counter {
    const { namespace } = splitKey(key)
    const known = this.#shares.get(namespace)?.counters.get(key)
    if (known) return known
    if (this.size < this.most) this.size++
    else this.#dropOne()
    const counter = new Counter(key, periodMs)
    this.#keep(namespace, counter)
    return counter
  }

  /** Drops those that hold no calls, so that they take no room from the rest, which it gives, idlest first. */
  sweep(now: number): Counter[] {
    const live: Counter[] = []
    for (const [namespace, { counters, peak }] of [...this.#shares]) {
      const from = live.length
      for (const counter of [...counters.rvalues()] as Counter[]) {
        if (counter.total(now) > 0) live.push(counter)
        else counters.delete(counter.key)
      }
      if (counters.size > peak / 2) continue
      this.#shares.delete(namespace)
      for (const counter of live.slice(from)) this.#keep(namespace, counter)
    }
    this.size = live.length
    return live
  }

  #keep(namespace: string, counter: Counter): void {
    const share = this.#shares.get(namespace) ?? {
      // With `max`, the cache would take all its memory at the start.
      counters: new LRUCache<string, Counter>({ maxSize: this.most, sizeCalculation: () => 1 }),
      peak: 0,
    }
    share.counters.set(counter.key, counter)
    share.peak = Math.max(share.peak, share.counters.size)
    this.#shares.set(namespace, share)
  }

  #dropOne(): void {
    const idlest = maxBy([...this.#shares.values()], ({ counters }) => counters.size)?.counters.pop()
    if (idlest?.total(performance.now())) this.forgotten++
  }
}
