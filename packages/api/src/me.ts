import { z } from 'zod'
import { accessRow, explainQuery, explanation, routeKey } from './access.ts'
import { decision } from './decisions.ts'
import { objectStatus, pageOf, pageQuery } from './objects.ts'
import { explainListedQuery } from './toolsets.ts'

export const ownQuery = pageQuery.extend({ route: routeKey.optional() }).strict()

export const ownTool = z.object({
  route: z.string(),
  tool: accessRow.shape.tool,
  state: z.enum(['granted', 'requestable']),
  only: accessRow.shape.only,
})

export const ownRequestPolicy = z.object({
  route: z.string(),
  tools: z.array(z.string()).describe('The names and globs that you may ask for.'),
  maxDuration: z.string(),
  selfApprove: z.boolean(),
})

export const ownAgents = z.object({
  items: z.array(z.object({ agent: z.string(), expiresAt: z.string().optional() })),
})

export const ownRoute = objectStatus.pick({ url: true, publicUrl: true, signIn: true, serverId: true })

export const ownDecision = decision
  .pick({
    id: true,
    time: true,
    route: true,
    method: true,
    tool: true,
    agent: true,
    allowed: true,
    reason: true,
    breakGlass: true,
  })
  .describe('It has no `route` where you had no grant on that, and may ask for none.')

export const ownDecisionPage = pageOf(ownDecision)

export const ownExplainQuery = explainQuery
  .pick({ route: true, tool: true, agent: true, arguments: true, prompt: true, resource: true })
  .extend({
    name: explainListedQuery.shape.name.describe('In place of both: the name that a Toolset lists.'),
  })
  .partial()
  .refine(
    ({ route, tool, name }) => (name === undefined ? route !== undefined : (route ?? tool) === undefined),
    'must have either route or name',
  )

export const ownExplanation = explanation.omit({ remedy: true, openFga: true }).extend({
  decision: ownDecision.optional(),
  ask: z
    .object({ route: z.string(), tool: z.string().optional() })
    .optional()
    .describe('What to ask for, where a request for access could allow it.'),
})

export type OwnQuery = Partial<z.infer<typeof ownQuery>>
export type OwnTool = z.infer<typeof ownTool>
export type OwnRequestPolicy = z.infer<typeof ownRequestPolicy>
export type OwnAgents = z.infer<typeof ownAgents>
export type OwnRoute = z.infer<typeof ownRoute>
export type OwnDecision = z.infer<typeof ownDecision>
export type OwnExplainQuery = z.infer<typeof ownExplainQuery>
export type OwnExplanation = z.infer<typeof ownExplanation>
