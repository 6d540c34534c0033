import type { Action } from '@toolplane/model'
import { LRUCache } from 'lru-cache'
import type { CacheCounts } from './answer-cache.ts'
import type { ChangedTools } from './changed-tools.ts'
import { namesIn, type Question } from './question.ts'
import type { RouteIndex } from './route-index.ts'
import type { Source, Verdicts } from './source.ts'

/** `tick` is when the decision began, or was last found untouched. */
interface Entry {
  verdicts: Verdicts
  tick: number
  until: number
}

export type VerdictCache = (source: Source, revision: number) => Source

const cacheBytes = 16 * 1024 * 1024
const entryBytes = 500
const pointerBytes = 8
// No one asks again with an old fingerprint, so such entries would pile up. The checks behind the rest stay cached.
const emptyEveryMs = 60_000

/** Arguments and names are left out: what is kept is the bounds that each request is then held against. */
function actionKey(action: Action) {
  if (typeof action === 'string') return action
  return 'tool' in action ? [action.tool, action.arguments === undefined] : action.content
}

/** The whole question is in it, so that a new field cannot be forgotten. */
const verdictKey = (question: Question, action: Action): string =>
  JSON.stringify([question, actionKey(action)])

/** Keeps whole decisions, since putting one together from cached checks costs more than the rest of a request. */
export function verdictCache(index: RouteIndex, changed: ChangedTools, counts: CacheCounts): VerdictCache {
  const entries = new LRUCache<string, Entry>({
    maxSize: cacheBytes,
    sizeCalculation({ verdicts }, key) {
      const { own = [], agent = [] } = verdicts.bounds?.[0] ?? {}
      return entryBytes + key.length + pointerBytes * (own.length + agent.length)
    },
  })
  let emptiedAt = performance.now()

  function keep(key: string, entry: Entry): void {
    if (performance.now() - emptiedAt > emptyEveryMs) {
      entries.clear()
      emptiedAt = performance.now()
    }
    entries.set(key, entry)
  }

  return (source, revision) => async (question, actions, deadline) => {
    const [only] = actions
    // A changed tool is marked, and the mark lifted, with no push.
    if (!only || actions.length > 1 || changed.on(question.server)) return source(question, actions, deadline)
    const key = verdictKey(question, only)
    const [tick, now] = [index.tick, Date.now()]
    const known = entries.get(key)
    if (
      known &&
      now < known.until &&
      (known.tick === tick || !index.touchedSince(known.tick, ...namesIn(question)))
    ) {
      known.tick = tick
      counts.hit++
      const { reasons, bounds, groups, pins, promptPins, apps } = known.verdicts
      return { reasons, bounds, groups, revision, pins, promptPins, apps }
    }
    const until = Math.min(...namesIn(question).map((name) => index.nextExpiry(name, now)))
    const verdicts = await source(question, actions, deadline)
    if (verdicts) keep(key, { verdicts, tick, until })
    return verdicts
  }
}
