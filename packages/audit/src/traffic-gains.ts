import type { RateLimit, TrafficPolicy } from '@toolplane/model'
import { compileEntries, isGlob, periodMsOf, someOf } from '@toolplane/model'
import { difference } from 'es-toolkit'
import type { FieldGains } from './field-gains.ts'

/** Globs are compared as text, so one that is reworded counts as gone. */
function coversTools({ tools }: RateLimit, covered: string[] | undefined): boolean {
  if (!tools) return true
  const matching = compileEntries(tools)
  const covers = (entry: string) =>
    tools.includes('*') || (isGlob(entry) ? tools.includes(entry) : matching(entry).length > 0)
  return covered?.every(covers) ?? false
}

/** Whether whoever keeps to `limit` keeps to `other` too. Each period that `other`'s touches may be used in full. */
const implies = (limit: RateLimit, other: RateLimit): boolean =>
  (limit.by ?? 'caller') === (other.by ?? 'caller') &&
  limit.calls * Math.ceil(periodMsOf(other) / periodMsOf(limit)) <= other.calls &&
  coversTools(limit, other.tools)

const describe = ({ calls, per, tools, by = 'caller' }: RateLimit): string =>
  `each ${by} will be able to pass the rate limit of ${calls} per ${per}${tools ? ` on ${someOf(tools.map((entry) => JSON.stringify(entry)))}` : ''}`

export const trafficGains: FieldGains<TrafficPolicy> = {
  rateLimits: ({ rateLimits: had = [] }, { rateLimits: has = [] }) =>
    had.filter((old) => !has.some((limit) => implies(limit, old))).map(describe),
  log(was, is) {
    const names = difference(is.log?.arguments ?? [], was.log?.arguments ?? [])
    return names.length > 0 && `viewers of the decision log will see the arguments ${someOf(names)}`
  },
}
