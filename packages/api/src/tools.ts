import { contentKinds, limits, toolStates } from '@toolplane/model'
import { toolDigest } from '@toolplane/model/fields'
import { z } from 'zod'
import { pageOf } from './objects.ts'
import { planResult } from './plans.ts'

/** As the upstream wrote it: nothing says that a field has the type that MCP gives it. */
export type ToolDefinition = { name: string } & Record<string, unknown>

// Not parsed field by field, which would drop a `__proto__` key that a reviewer must see.
const definition = z
  .unknown()
  .describe("The tool's description, schemas and annotations.") as z.ZodType<ToolDefinition>

const version = z.object({
  digest: toolDigest.optional().describe('Absent, as the definition is, when that is too large to keep.'),
  definition: definition.optional(),
})

const kind = z.enum(contentKinds).optional().describe('Absent for a tool.')

export const catalogTool = version.extend({
  kind,
  name: z.string(),
  state: z.enum(toolStates),
  entry: z.string().optional().describe("The filter's entry that settled it, if one did."),
  approvedDigest: toolDigest.optional(),
  source: z.enum(['probe', 'traffic']),
})

const summary = {
  revision: z.int().describe('The revision that this answer is of.'),
  pinned: z.boolean(),
  catalogued: z.boolean().describe('False until the present upstream has listed its tools.'),
}

export const toolCatalog = pageOf(catalogTool).extend(summary).meta({ id: 'ToolCatalog' })

export const toolChange = z.object({
  kind,
  name: z.string(),
  before: version.optional().describe('Absent for a new tool.'),
  after: version.optional().describe('Absent for a tool that is gone.'),
})

export const toolDiff = pageOf(toolChange)
  .extend({
    ...summary,
    since: z.int().optional().describe('The revision compared with. Absent: the approved definitions.'),
  })
  .meta({ id: 'ToolDiff' })

export const approval = z.strictObject({
  digests: z
    .array(toolDigest)
    .min(1)
    .max(limits.toolsPerRoute)
    .describe('Of the definitions that were shown.'),
})

export const approvalResult = z.object({
  revision: z.int(),
  approved: z
    .array(z.string())
    .describe('The tools, prompts and instructions that were not approved already.'),
  access: planResult.shape.access.optional().describe('In a dry run.'),
})

export const refreshResult = z.object({
  revision: z.int(),
  listed: z.boolean().describe("Whether the upstream listed its tools to Toolplane's probe."),
  promptsUnlisted: z
    .literal(true)
    .optional()
    .describe('It listed its tools, but its list of prompts failed.'),
  reason: z.string(),
  message: z.string(),
  path: z
    .string()
    .optional()
    .describe("With `UpstreamRedirects`: the path that the route's URL should have."),
  authorizationServer: z
    .string()
    .optional()
    .describe(
      'With `CredentialsRequired`: the issuer that the upstream names, if its route states no `upstreamAuth`.',
    ),
})

export type CatalogItem = z.infer<typeof catalogTool>
export type ToolCatalog = z.infer<typeof toolCatalog>
export type ToolChange = z.infer<typeof toolChange>
export type ToolDiff = z.infer<typeof toolDiff>
export type ApprovalResult = z.infer<typeof approvalResult>
export type RefreshResult = z.infer<typeof refreshResult>
