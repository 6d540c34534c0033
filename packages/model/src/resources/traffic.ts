import { z } from 'zod'
import { durationSeconds } from '../duration.ts'
import { limits } from '../limits.ts'
import { duration, globs } from './fields.ts'

export const periodMsOf = ({ per }: { per: string }): number => durationSeconds(per) * 1000

const rateLimit = z.strictObject({
  calls: z.int().min(1).max(limits.callsPerRateLimit).describe('How many are allowed in any one period.'),
  per: duration(limits.ratePeriodSeconds).describe('The period, from 1s to 1d.'),
  tools: globs
    .min(1)
    .optional()
    .describe('Names or globs, which share one count. Default: every tool, prompt and resource.'),
  by: z
    .enum(['caller', 'agent'])
    .optional()
    .describe(
      'Whose calls are counted together. With agent, a call through no agent is counted by its caller. Default: caller.',
    ),
})

export const rateLimits = z
  .array(rateLimit)
  .max(limits.rateLimitsPerRoute)
  .refine(
    (list) => Buffer.byteLength(JSON.stringify(list)) <= limits.rateLimitBytes,
    `must take at most ${limits.rateLimitBytes} bytes as JSON; name tools by globs`,
  )

export const logPolicy = z.strictObject({
  arguments: z
    .array(
      z
        .string()
        .max(limits.loggedNameLength)
        .regex(/^[^.=\s]+(\.[^.=\s]+)*$/, "must be an argument's name with no =, or several joined by dots"),
    )
    .max(limits.loggedArguments)
    .optional()
    .describe(
      `The arguments to record, each cut to ${limits.loggedValueLength} characters. A dotted name reaches into objects.`,
    ),
  outcome: z.boolean().optional().describe('Records whether each call succeeded, and how long it took.'),
})

export type RateLimit = z.infer<typeof rateLimit>

/** What bridges do with a route's calls besides deciding them. */
export interface TrafficPolicy {
  rateLimits?: RateLimit[]
  log?: z.infer<typeof logPolicy>
}

/** As a bridge gets it. The route's namespace says whose share of the counters it uses. */
export const routeTraffic = z.object({
  namespace: z.string(),
  rateLimits: rateLimits.optional(),
  log: logPolicy.optional(),
})

export type RouteTraffic = z.infer<typeof routeTraffic>
