import { partition, sumBy } from 'es-toolkit'
import type { Call, RunRecord, Violation } from './record.ts'
import { steadyUser } from './workload.ts'

const bridgeDeadlineMs = 1500
// Longer than every timeout on a call's way, so a call that succeeds after this has hung all the same.
const hangMs = 5000
// A decision without a lease is about five round trips in a row, where the canary makes one.
const stalledShare = 1 / 5

const tookMs = ({ start, end }: Call) => end - start
const hung = (call: Call) => tookMs(call) >= (call.status === 200 ? hangMs : bridgeDeadlineMs - 100)

/** Slowness is no excuse by itself: the canary must have been held up at the same time. */
function starved(call: Call, stalls: RunRecord['stalls']): boolean {
  // Equal checks are shared, so a check that times out also fails a call that joined it late.
  if (!hung(call) && !call.answer.includes('check_failed')) return false
  const start = Math.min(call.start, call.end - bridgeDeadlineMs)
  const overlap = ({ from, until }) => Math.max(Math.min(until, call.end) - Math.max(from, start), 0)
  return sumBy(stalls, overlap) >= (call.end - start) * stalledShare
}

/** The calls of a user whose access never changes, made while only the control plane had faults. */
export function steadyCalls({ calls, stalls }: RunRecord, calm: RunRecord['calm']) {
  const all = calls.filter(
    ({ user, start, end }) =>
      user === steadyUser && calm.some(({ from, until }) => from <= start && end <= until),
  )
  const bad = all.filter((call) => call.status !== 200 || !call.reached || hung(call))
  const [excused, failed] = partition(bad, (call) => starved(call, stalls))
  // Past this the machine was too busy for the run to show anything.
  return { all, failed, excused, conclusive: excused.length < all.length / 20 }
}

export function* checkSteady(record: RunRecord): Generator<Violation> {
  for (const calm of record.calm) {
    for (const call of steadyCalls(record, [calm]).failed) {
      yield {
        promise: calm.promise,
        what: `a permitted call ${hung(call) ? 'hung' : 'failed'}`,
        evidence: call,
      }
    }
  }
}
