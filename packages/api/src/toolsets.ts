import { limits, signIn } from '@toolplane/model'
import { z } from 'zod'
import { explainQuery, explanation, routeKey } from './access.ts'

export const defaultToolset = z.object({
  toolset: z.string().describe("The default gateway's own Toolset, as NAMESPACE/NAME."),
  url: z.string().optional().describe('Absent while it is not served.'),
  publicUrl: z.string().optional().describe("Its URL under the gateway's publicUrl."),
  signIn: signIn.optional().describe('How clients get a token for that URL.'),
  routes: z.array(z.string()).describe('Of its routes, those that you may read.'),
})

export const explainListedQuery = explainQuery
  .pick({ subject: true, group: true, agent: true, arguments: true })
  .extend({
    toolset: routeKey.optional().describe("NAMESPACE/NAME. Default: the default gateway's own."),
    name: z.string().max(limits.toolNameLength).describe('The name under which a Toolset lists the tool.'),
  })

export const listedExplanation = explanation.extend({
  route: z.string().describe('The route that the name stands for.'),
  tool: z.string().describe("The tool's own name there."),
})

export type DefaultToolset = z.infer<typeof defaultToolset>
export type ExplainListedQuery = z.infer<typeof explainListedQuery>
export type ListedExplanation = z.infer<typeof listedExplanation>
