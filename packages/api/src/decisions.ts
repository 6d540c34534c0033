import { callOutcomes, decisionRecord, limits } from '@toolplane/model'
import { z } from 'zod'
import { pageOf, pageQuery } from './objects.ts'

export const decision = decisionRecord
  .omit({
    toolset: true,
    prompt: true,
    resource: true,
    arguments: true,
    awaitsResult: true,
    breakGlass: true,
  })
  .extend({
    time: z.string(),
    bridge: z.string(),
    toolset: z
      .string()
      .optional()
      .describe("The Toolset that it came through, if that is its gateway's own or one that you may read."),
    // The CSV has the fields in this order, so new ones go last.
    ...decisionRecord.pick({ prompt: true, resource: true, arguments: true }).shape,
    outcome: z
      .enum(callOutcomes)
      .optional()
      .describe(
        'Of an allowed call, on a route with `log.outcome`. A stream has the decision before there is one.',
      ),
    callMs: z.int().optional().describe('From the decision to the result.'),
    breakGlass: decisionRecord.shape.breakGlass,
  })
  .meta({ id: 'Decision' })

export const decisionGap = z
  .object({
    from: z.string(),
    to: z.string(),
    open: z.literal(true).optional().describe('The bridge is still silent, so `to` is only the present.'),
    bridge: z.string().optional(),
    count: z
      .int()
      .optional()
      .describe(
        'Shown, like `bridge`, only to those who see every namespace. Absent too when it is not known.',
      ),
  })
  .meta({ id: 'DecisionGap', description: 'A time of which the log lacks decisions, or may.' })

/** How complete an answer from the log is. */
export const logCoverage = z.object({
  reachesFrom: z.string().describe('The log says nothing about the time before this.'),
  gaps: z.array(decisionGap).describe(`The newest ${limits.gapsPerAnswer} in the time asked about.`),
})

const text = z
  .string()
  .min(1)
  .max(limits.toolNameLength)
  .regex(/^[^\0]*$/, 'must not hold a NUL character')

export const logTime = z.iso
  .datetime({ offset: true })
  .refine((time) => /^(19[7-9]|[2-8])/.test(time), 'must be a year from 1970 to 8999')

const key = text.regex(/^[^/]+\/[^/]+$/, 'must be NAMESPACE/NAME')

export const placeFilter = z.strictObject({
  namespace: text.regex(/^[^/]+$/, 'must not hold a slash').optional(),
  route: key.optional(),
})

export const decisionFilter = placeFilter.extend({
  caller: text.optional().describe('A subject, such as `user:alice`.'),
  agent: text.optional().describe("An agent's id."),
  tool: text.optional().describe('An exact name.'),
  toolset: key.optional().describe('The Toolset that it came through, as NAMESPACE/NAME.'),
  verdict: z.enum(['allowed', 'refused']).optional(),
  method: text.optional().describe('Such as `resources/read`.'),
  prompt: text.optional().describe('An exact name.'),
  resource: text.optional().describe('An exact URI.'),
  argument: text
    .regex(/^[^=]+=/, 'must be NAME=VALUE')
    .optional()
    .describe('A logged argument, as NAME=VALUE.'),
})

const period = {
  since: logTime.optional().describe('At or after this time.'),
  until: logTime.optional().describe('Before this time.'),
}

export const decisionSearch = decisionFilter.extend({ ...period, outcome: z.enum(callOutcomes).optional() })
export const decisionsQuery = decisionSearch.extend(pageQuery.shape)
export const decisionPage = pageOf(decision).extend(logCoverage.shape)

export const countSteps = { minute: 60, hour: 3600, day: 86_400 } as const

export const decisionCountsQuery = decisionSearch.extend({
  step: z.enum(['minute', 'hour', 'day']).default('hour').describe('Days are those of UTC.'),
})

export const decisionCounts = logCoverage.extend({
  items: z
    .array(z.object({ start: z.string(), allowed: z.int(), refused: z.int() }))
    .describe(
      'Every step that the period touches, oldest first; the last ends at `until`. Default: the last 24.',
    ),
  countedFrom: z
    .string()
    .optional()
    .describe('Too many matched the filters, so older ones were not counted.'),
})

export type Decision = z.infer<typeof decision>
export type DecisionGap = z.infer<typeof decisionGap>
export type LogCoverage = z.infer<typeof logCoverage>
export type DecisionFilter = z.infer<typeof decisionFilter>
export type DecisionSearch = z.infer<typeof decisionSearch>
export type DecisionPage = z.infer<typeof decisionPage>
export type DecisionCountsQuery = Partial<z.infer<typeof decisionCountsQuery>>
export type DecisionCounts = z.infer<typeof decisionCounts>
