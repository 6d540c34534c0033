import { type GrantKind, grantKinds, managers } from '@toolplane/model'
import { z } from 'zod'
import { decisionFilter, logCoverage, logTime, placeFilter } from './decisions.ts'
import { asOf, type Manifest, pageOf, pageQuery } from './objects.ts'

export const unusedQuery = placeFilter
  .extend({
    days: z.coerce.number().positive().max(10_000).optional().describe('The window. Default: 30.'),
    since: logTime.optional().describe('The start of the window, in place of `days`.'),
    soFar: z.stringbool().optional().describe('In place of a window: the whole log, and new grants too.'),
    agent: decisionFilter.shape.agent.describe("Only this agent's AgentGrants."),
    catchUp: z.stringbool().optional().describe('First wait for the calls that are on their way to the log.'),
    asOf: asOf.describe("Judge a route's or an agent's grants as they were then, by the log as it is now."),
    limit: pageQuery.shape.limit.describe('How many grants a page examines. It may find none unused.'),
    cursor: pageQuery.shape.cursor,
  })
  .refine(({ days, since }) => !(days && since), { path: ['since'], error: 'cannot go with days' })
  .refine(({ asOf, route, agent }) => !asOf || (route ?? agent), {
    path: ['asOf'],
    error: 'needs route or agent',
  })
  .refine(({ days, since, soFar }) => !(soFar && (days ?? since)), {
    path: ['soFar'],
    error: 'cannot go with days or since',
  })

export const unusedGrant = z
  .object({
    kind: z.enum(grantKinds),
    namespace: z.string().optional(),
    name: z.string(),
    manager: z.enum(managers),
    target: z.string().describe("The route, as namespace/name, or the agent's id."),
    used: z.boolean().describe('Whether any of it was used.'),
    unusedSubjects: z.array(z.string()),
    unusedTools: z.array(z.string()).describe('Catalogued tools, and entries that matched no call.'),
    narrower: (z.looseObject({}) as z.ZodType as z.ZodType<Manifest<GrantKind>>)
      .optional()
      .describe('The grant cut down to what was used; expired, if nothing was. Absent if it cannot be cut.'),
    kept: z
      .object({ tools: z.array(z.string()), because: z.string() })
      .optional()
      .describe('Unused tools that cannot be cut.'),
  })
  .meta({ id: 'UnusedGrant' })

export const unusedPage = pageOf(unusedGrant).extend({ since: z.string(), ...logCoverage.shape })

export type UnusedQuery = Partial<z.infer<typeof unusedQuery>>
export type UnusedGrant = z.infer<typeof unusedGrant>
export type UnusedPage = z.infer<typeof unusedPage>
