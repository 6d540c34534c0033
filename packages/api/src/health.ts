import { z } from 'zod'

export const healthCheck = z.object({
  name: z.string(),
  state: z
    .enum(['ok', 'broken', 'unknown'])
    .describe('`unknown`: another fault keeps it from being checked.'),
  detail: z.string(),
  remedy: z.string().optional(),
  aside: z
    .literal(true)
    .optional()
    .describe(
      'What it checks has no part in a call, as with a webhook, or a policy that can have no effect.',
    ),
})

export const health = z.object({ checks: z.array(healthCheck).describe('Each after those it depends on.') })

export type HealthCheck = z.infer<typeof healthCheck>
export type Health = z.infer<typeof health>
