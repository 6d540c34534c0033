import { grantKinds, managers } from '@toolplane/model'
import { z } from 'zod'
import { anySubject, routeKey, whoCanQuery } from './access.ts'

export const sourcesQuery = z
  .strictObject({
    subject: anySubject,
    route: routeKey.optional(),
    tool: whoCanQuery.shape.tool.describe('Only the grants that give this tool.'),
    agent: whoCanQuery.shape.agent.describe('In place of a route.'),
  })
  .refine(({ route, agent }) => (route === undefined) !== (agent === undefined), {
    path: ['route'],
    error: 'give either this or agent',
  })

export const accessSource = z
  .object({
    kind: z.enum([...grantKinds, 'ToolGateway']).describe('A gateway gives access if it asks for no token.'),
    namespace: z.string().optional(),
    name: z.string(),
    manager: z.enum(managers).optional().describe("A grant's."),
    holder: z.string().describe('The subject that it names.'),
    gives: z.string().optional().describe("A ToolGrant's scope, in words."),
    group: z.string().optional().describe("It counts only if the subject's token holds this group."),
    members: z
      .int()
      .optional()
      .describe('It is not held by the team itself, but by this many of its members.'),
  })
  .meta({ id: 'AccessSource' })

export const accessSources = z.object({
  items: z.array(accessSource),
  blocked: z.boolean().describe('A Block overrides them all.'),
  revision: z.int(),
})

export type SourcesQuery = z.infer<typeof sourcesQuery>
export type AccessSource = z.infer<typeof accessSource>
export type AccessSources = z.infer<typeof accessSources>
