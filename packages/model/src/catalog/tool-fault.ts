import { z } from 'zod'
import { isRecord } from '../field-path.ts'
import { limits } from '../limits.ts'

const text = z.string().nullish()
const hint = z.boolean().nullish()
const object = z.custom(isRecord)

/** What agentgateway requires of a tool, and keeps of it. */
export const listedTool = z.object({
  name: z.string(),
  title: text,
  description: text,
  inputSchema: object,
  outputSchema: object.nullish(),
  annotations: z
    .object({
      title: text,
      readOnlyHint: hint,
      destructiveHint: hint,
      idempotentHint: hint,
      openWorldHint: hint,
    })
    .nullish(),
  icons: z
    .array(
      z.object({
        src: z.string(),
        mimeType: text,
        sizes: z.array(z.string()).nullish(),
        theme: z.enum(['light', 'dark']).nullish(),
      }),
    )
    .nullish(),
  _meta: object.nullish(),
})

// The message, its result and the list come first.
const toolDepth = 4

/** Why agentgateway's JSON parser refuses this value, found at `depth` in its message. */
export function jsonFault(value: unknown, depth: number): string | undefined {
  if (typeof value === 'string') return value.isWellFormed() ? undefined : 'holds a lone surrogate'
  if (typeof value === 'number')
    return Number.isFinite(value) ? undefined : 'holds a number that is too large'
  if (typeof value !== 'object' || value === null) return undefined
  if (depth >= limits.mcpNestingDepth) return 'is nested too deeply'
  for (const part of Array.isArray(value) ? value : Object.entries(value).flat()) {
    const fault = jsonFault(part, depth + 1)
    if (fault) return fault
  }
  return undefined
}

/** Why agentgateway cannot read this item of a parsed `tools/list`, if it cannot. It then fails the whole list. */
export function toolFault(listed: unknown): string | undefined {
  const [issue] = listedTool.safeParse(listed).error?.issues ?? []
  if (!issue) return jsonFault(listed, toolDepth)
  return issue.path.length > 0 ? `has no valid ${issue.path.join('.')}` : 'is not an object'
}
