import { z } from 'zod'
import { limits } from '../limits.ts'
import { toolGatewayRef } from './agentic-layer.ts'

const routeGlob = z
  .string()
  .max(limits.globLength)
  .regex(
    /^([-a-z0-9*?]+\/)?[-a-z0-9.*?]+$/,
    'must be NAME or NAMESPACE/NAME in lower case, where * and ? may stand for any part',
  )

export const toolsetSpec = z.strictObject({
  toolGatewayRef,
  routes: z
    .array(routeGlob)
    .max(limits.globsPerList)
    .describe("Globs on namespace/name. A bare name is in the Toolset's own namespace."),
  search: z.boolean().optional().describe('Offers search_tools and call_tool in place of the list.'),
})
