import { limits } from '@toolplane/model'
import { isPlainObject } from 'es-toolkit'
import { z } from 'zod'

const text = z.string().nullish()
const hint = z.boolean().nullish()
const object = z.custom(isPlainObject)
const icon = z.object({
  src: z.string(),
  mimeType: text,
  sizes: z.array(z.string()).nullish(),
  theme: z.enum(['light', 'dark']).nullish(),
})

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
  icons: z.array(icon).nullish(),
  _meta: object.nullish(),
})

export function jsonFault(value: unknown, depth: number): string | undefined {
  if (typeof value === 'string') return /\p{Cs}/u.test(value) ? 'holds a lone surrogate' : undefined
  if (typeof value === 'number')
    return Number.isFinite(value) ? undefined : 'holds a number that is too large'
  if (typeof value !== 'object' || value === null) return undefined
  if (depth >= limits.mcpNestingDepth) return 'is nested too deeply'
  for (const part of Object.entries(value).flat()) {
    const fault = jsonFault(part, depth + 1)
    if (fault) return fault
  }
  return undefined
}
