import { LRUCache } from 'lru-cache'
import type { CacheCounts } from './answer-cache.ts'
import type { Question } from './question.ts'
import type { RouteIndex } from './route-index.ts'
import type { Need } from './rules.ts'
import type { Verdicts } from './source.ts'

/** What a decision read, and when it began. */
export interface Basis {
  /** Scopes and subjects. */
  names: string[]
  tick: number
  time: number
}

interface Entry extends Omit<Basis, 'time'> {
  verdicts: Verdicts
  until: number
}

const cacheBytes = 16 * 1024 * 1024
const entryBytes = 500
// No one asks again with an old fingerprint, so such entries would pile up. The checks behind the rest stay cached.
const emptyEveryMs = 60_000

/** The whole question is in it, so that a new field cannot be forgotten. */
export const verdictKey = (question: Question, need: Need): string =>
  JSON.stringify([question, typeof need === 'string' ? need : [need.tool]])

/** Keeps whole decisions, since putting one together from cached checks costs more than the rest of a request. */
export function verdictCache(index: RouteIndex, counts: CacheCounts) {
  const entries = new LRUCache<string, Entry>({
    maxSize: cacheBytes,
    sizeCalculation: (_, key) => entryBytes + key.length,
  })
  let emptiedAt = performance.now()
  return {
    get(key: string): Verdicts | undefined {
      const entry = entries.get(key)
      if (!entry || Date.now() >= entry.until || index.touchedSince(entry.tick, ...entry.names))
        return undefined
      counts.hit++
      return entry.verdicts
    },
    keep(key: string, verdicts: Verdicts, { names, tick, time }: Basis): void {
      if (performance.now() - emptiedAt > emptyEveryMs) {
        entries.clear()
        emptiedAt = performance.now()
      }
      const until = Math.min(...names.map((name) => index.nextExpiry(name, time)))
      entries.set(key, { verdicts, names, tick, until })
    },
  }
}

export type VerdictCache = ReturnType<typeof verdictCache>
