import {
  type Caller,
  compileEntries,
  formatSubject,
  periodMsOf,
  type RateLimit,
  type RouteTraffic,
  shortHash,
} from '@toolplane/model'
import { sortBy, uniq, uniqBy } from 'es-toolkit'
import type { Deadline } from '../decision/deadline.ts'
import type { Counter } from './counter.ts'
import type { Counters } from './counters.ts'
import type { Peers } from './peers.ts'

export interface Limit extends RateLimit {
  /** The same on every bridge. It leaves out `calls`, so that changing that keeps the counts. */
  id: string
  periodMs: number
  /** With no tool, the call is for a prompt or a resource. */
  covers(tool: string | undefined): boolean
}

export interface Excess {
  limit: Limit
  waitMs: number
}

function compileLimit(namespace: string, server: string, limit: RateLimit): Limit {
  const { tools, by = 'caller' } = limit
  const periodMs = periodMsOf(limit)
  const matching = tools && compileEntries(tools)
  const hash = shortHash(JSON.stringify([server, periodMs, by, tools && uniq(tools).sort()]))
  return {
    ...limit,
    id: `${namespace}/${hash.slice(0, 20)}`,
    periodMs,
    covers: (tool) => !matching || (tool !== undefined && matching(tool).length > 0),
  }
}

/** Of limits that would share their counters, the tightest stands for all. */
export const compileLimits = (server: string, { namespace, rateLimits = [] }: RouteTraffic): Limit[] =>
  uniqBy(
    sortBy(rateLimits, ['calls']).map((limit) => compileLimit(namespace, server, limit)),
    ({ id }) => id,
  )

interface Call {
  caller: Caller
  agent?: string
}

const longestName = 64

function keyOf({ id, by }: Limit, { caller, agent }: Call): string {
  const name = by === 'agent' && agent !== undefined ? `agent:${agent}` : formatSubject(caller)
  return id + (name.length > longestName ? shortHash(name) : name)
}

export type TakeCall = (
  limits: Limit[],
  call: Call,
  tool: string | undefined,
  deadline: Deadline,
) => Promise<Excess | undefined>

/**
 * Counts a call under all its limits, or under none and says which is longest in the way. A bridge allows only a share
 * of a limit that others have not heard of, and the shares add up to a tenth. That is the most by which all overshoot.
 */
export function rateLimiter(counters: Counters, peers: Peers): TakeCall {
  const isAhead = ({ unconfirmed }: Counter, { calls }: Limit, by: number) =>
    peers.count > 0 && unconfirmed + by >= Math.max(1, Math.floor(calls / 10 / (peers.count + 1)))

  return async (limits, call, tool, deadline) => {
    const covering = limits.filter((limit) => limit.covers(tool))
    for (;;) {
      const now = performance.now()
      const counted = covering.map((limit) => ({
        limit,
        counter: counters.open(keyOf(limit, call), limit.periodMs),
      }))
      let excess: Excess | undefined
      for (const { limit, counter } of counted) {
        const waitMs = counter.waitMs(now, limit.calls)
        if (waitMs > (excess?.waitMs ?? 0)) excess = { limit, waitMs }
      }
      if (excess) return excess
      if (counted.some(({ counter, limit }) => isAhead(counter, limit, 0))) {
        await deadline.within(() => peers.confirmation())
        continue
      }
      for (const { counter, limit } of counted) {
        counter.add(now, 1)
        peers.tell(counter, isAhead(counter, limit, 1))
      }
      return undefined
    }
  }
}
