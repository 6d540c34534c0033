import { z } from 'zod'
import type { Channel } from './bus.ts'

/** A server that is down fails the first, and one that is broken may fail only the second. */
export const watchedMethods = ['initialize', 'tools/call'] as const

export type WatchedMethod = (typeof watchedMethods)[number]

const callTally = z.object({
  server: z.string(),
  fingerprint: z.string(),
  method: z.enum(watchedMethods),
  /** Requests that the bridge let through. */
  allowed: z.int().nonnegative(),
  /** It saw a result that was no error, perhaps of a request that another bridge let through. */
  succeeded: z.boolean(),
})

export type CallTally = z.infer<typeof callTally>

/** What a bridge has seen of each upstream since its last report. One that is lost only delays a route's status. */
export const callReportChannel: Channel<CallTally[]> = {
  subject: 'toolplane.report.calls',
  schema: z.array(callTally),
}
