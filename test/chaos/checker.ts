import { groupBy, isEqual, range, sortBy } from 'es-toolkit'
import { checkReady } from './check-ready.ts'
import { checkSteady } from './check-steady.ts'
import { type History, newestAt } from './history.ts'
import { rivalPath } from './neighbours.ts'
import { excuses, type RunRecord, type Violation } from './record.ts'
import { intruder, stranger } from './workload.ts'

function* checkWrites({ writes }: RunRecord, { revisions, specAt }: History): Generator<Violation> {
  const byReason = groupBy(revisions, ({ reason }) => reason)
  for (const write of writes) {
    const [stored, repeat] = byReason[write.reason] ?? []
    // A write that changes nothing makes no revision, and is answered with the current one.
    const revision = stored?.number ?? write.revision
    if (revision === undefined) continue
    const whole = write.manifests.every(({ kind, metadata, spec }) =>
      isEqual(specAt(kind, metadata.name, revision), spec),
    )
    const broken = (promise: number, what: string) => ({ promise, what, evidence: write })
    if (!stored && !whole) yield broken(1, 'an acknowledged write is not in history')
    if (!stored) continue
    if (!whole || repeat) yield broken(2, 'a write is not one whole revision')
    if ((write.revision ?? revision) !== revision)
      yield broken(2, 'a write has another number than it was given')
    if (stored.actor !== 'user:admin' || stored.at < write.start)
      yield broken(2, 'a revision has the wrong actor or time')
  }
}

function* checkHistory({ revisions, objects }: History): Generator<Violation> {
  const state = new Map()
  const key = ({ kind, namespace, name }) => `${kind} ${namespace} ${name}`
  for (const [index, { number, parent_id, at, changes }] of revisions.entries()) {
    const previous = revisions[index - 1]
    const broken = (what: string) => ({ promise: 2, what, evidence: number })
    if (number !== index + 1 || (previous && (parent_id !== previous.id || at < previous.at))) {
      yield broken('a revision does not follow the one before')
    }
    for (const change of changes ?? []) {
      if (!isEqual(state.get(key(change)) ?? null, change.before))
        yield broken('a change has the wrong before')
      if (change.after) state.set(key(change), change.after)
      else state.delete(key(change))
    }
  }
  if (!isEqual(state, new Map(objects.map((object) => [key(object), object.body])))) {
    yield { promise: 2, what: 'the objects are not what history leads to', evidence: revisions.length }
  }
}

/** Gives the newest revision that was reported enforced before a time. Ask in the order of time. */
function enforcedBefore(record: RunRecord) {
  const reports = [...record.enforced, ...record.ready].sort((one, other) => other.at - one.at)
  let enforced = 0
  return (time: number) => {
    while (reports.at(-1)?.at < time) enforced = Math.max(enforced, reports.pop().revision)
    return enforced
  }
}

/** A listed tool needs a revision that allows it, as a call does. */
export function* checkLists(record: RunRecord, history: History): Generator<Violation> {
  const enforcedAt = enforcedBefore(record)
  for (const { user, start, end, listed = [] } of sortBy(record.lists, ['start'])) {
    const [enforced, newest] = [enforcedAt(start), newestAt(history, end)]
    for (const one of listed) {
      const allowedIn = (first: number, time: number) =>
        range(first, newest + 1).some((revision) => history.verdict({ user, ...one }, revision, time))
      if (allowedIn(enforced, start)) continue
      const evidence = { user, ...one, start, end, enforced, newest }
      if (allowedIn(enforced, 0)) yield { promise: 6, what: 'a list outlived its grant', evidence }
      else if (allowedIn(1, 0))
        yield { promise: 3, what: 'a list held what an enforced revision removed', evidence }
      else yield { promise: 4, what: 'a list held what no revision allows', evidence }
    }
  }
}

/** An allowed call needs one revision that allows all of it, from the last enforced to the newest. */
export function* checkAllows(record: RunRecord, history: History): Generator<Violation> {
  const enforcedAt = enforcedBefore(record)
  for (const call of record.calls) {
    const enforced = enforcedAt(call.start)
    if (!call.reached) continue
    const { at, path } = call.reached
    const newest = newestAt(history, at)
    const allowedIn = (first: number, last: number, time = call.start) =>
      range(first, last + 1).some((revision) => history.verdict(call, revision, time) === path)
    if (allowedIn(enforced, newest)) continue
    if (call.user === intruder && record.strays.some(excuses(call.route, call.start, at))) continue

    const broken = (promise: number, what: string) => ({
      promise,
      what,
      evidence: { ...call, enforced, newest },
    })
    if (path.startsWith(rivalPath)) yield broken(8, "a call went to another tenant's upstream")
    else if (call.user === intruder) yield broken(3, 'a stray tuple outlived a scan')
    else if (call.user === stranger) yield broken(6, 'someone who never had a grant was allowed')
    else if (allowedIn(enforced, newest, 0)) yield broken(6, 'a grant outlived its expiry')
    else if (allowedIn(1, enforced, 0))
      yield broken(3, 'a call was allowed by what an enforced revision removed')
    else yield broken(4, 'a call was allowed that no revision allows')
  }
}

/** Holds what the clients saw against history, and gives every breach of a promise. */
export const check = (record: RunRecord, history: History): Violation[] => [
  ...checkWrites(record, history),
  ...checkHistory(history),
  ...checkAllows(record, history),
  ...checkLists(record, history),
  ...checkReady(record, history),
  ...checkSteady(record),
  ...record.leaks.map(({ what, where }) => ({ promise: 9, what, evidence: where })),
]
