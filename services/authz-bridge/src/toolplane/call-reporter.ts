import { type Bus, reportEveryMs } from '@toolplane/events'
import {
  type CallTally,
  callReportChannel,
  type WatchedMethod,
  watchedMethods,
} from '@toolplane/events/call-reports'
import { authzMetadataKey, type McpResponse } from '@toolplane/gateway-protocol'
import { chunk } from 'es-toolkit'
import { outcomeOf } from '../traffic/call-results.ts'
import type { TaskOrigin } from './task-ids.ts'

type Route = Pick<CallTally, 'server' | 'fingerprint'>

// With the longest server ids, this many fit a NATS message.
const talliesPerReport = 1000

const isWatched = (method: string): method is WatchedMethod =>
  watchedMethods.includes(method as WatchedMethod)

/** A greeting carries its route, and a call its origin. */
function routeOf({ metadata }: McpResponse): Route | undefined {
  const { server, fingerprint, taskOrigin } = Object(metadata[authzMetadataKey])
  if (typeof taskOrigin !== 'string') return typeof server === 'string' ? { server, fingerprint } : undefined
  const origin: TaskOrigin = JSON.parse(taskOrigin)
  return { server: origin[0][0], fingerprint: origin[1] }
}

/** The proxy shows a bridge no failure, so an upstream that fails is known by requests that get no good result. */
export function startCallReporter(bus: Bus) {
  const tallies = new Map<string, CallTally>()

  function tallyOf({ server, fingerprint }: Route, method: WatchedMethod): CallTally {
    const key = method + fingerprint
    const tally = tallies.get(key) ?? { server, fingerprint, method, allowed: 0, succeeded: false }
    tallies.set(key, tally)
    return tally
  }

  const timer = setInterval(() => {
    for (const some of chunk([...tallies.values()], talliesPerReport)) bus.publish(callReportChannel, some)
    tallies.clear()
  }, reportEveryMs)

  return {
    allowed(route: Route, method: string): void {
      if (isWatched(method)) tallyOf(route, method).allowed++
    },
    answered(response: McpResponse): void {
      const { method, result } = response
      if (!isWatched(method)) return
      const route = routeOf(response)
      if (route) tallyOf(route, method).succeeded ||= outcomeOf(result) !== 'failed'
    },
    stop: () => clearInterval(timer),
  }
}
