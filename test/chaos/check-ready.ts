import { range } from 'es-toolkit'
import { type History, newestAt } from './history.ts'
import { excuses, type ReadyStatus, type RunRecord, type Violation } from './record.ts'
import { intruder } from './workload.ts'

function wasOffered({ route, revision, at }: ReadyStatus, { offered }: RunRecord, history: History): boolean {
  return range(revision, newestAt(history, at) + 1).some((later) => {
    const path = history.pathAt(route, later)
    return !path || offered.get(path) <= at
  })
}

/** Later changes may be under way. So what all of them keep must be there, and nothing that none of them has. */
function wrongTuple({ route, revision, stored }: ReadyStatus, record: RunRecord, history: History) {
  const versions = range(revision, newestAt(history, stored.until) + 1).map((later) =>
    history.tuplesAt(route, later),
  )
  const stray = stored.tuples.find(
    (tuple) => !tuple.startsWith(`user:${intruder} `) && !versions.some((version) => version.has(tuple)),
  )
  if (stray || record.erasures.some(excuses(route, stored.from, stored.until))) return stray
  return [...versions[0]].find(
    ([tuple, { version, expiresAt }]) =>
      stored.until < expiresAt &&
      versions.every((later) => later.get(tuple)?.version === version) &&
      !stored.tuples.includes(tuple),
  )?.[0]
}

export function* checkReady(record: RunRecord, history: History): Generator<Violation> {
  for (const seen of record.ready) {
    if (!wasOffered(seen, record, history))
      yield { promise: 5, what: 'a route was Ready before any proxy had it', evidence: seen }
    const tuple = seen.stored && wrongTuple(seen, record, history)
    if (tuple)
      yield {
        promise: 5,
        what: 'a route was Ready before its tuples were written',
        evidence: { ...seen, tuple },
      }
  }
}
