import { z } from 'zod'

export const revisionSummary = z.object({
  revision: z.int(),
  time: z.string(),
  actor: z.string(),
  reason: z.string().optional(),
})

export const revisionDetail = revisionSummary.extend({
  changes: z.array(
    z.object({
      kind: z.string(),
      namespace: z.string().optional(),
      name: z.string(),
      action: z.enum(['create', 'update', 'delete']),
      actor: z.string().optional(),
      before: z.unknown().optional(),
      after: z.unknown().optional(),
    }),
  ),
  replicas: z.array(z.object({ name: z.string(), confirmed: z.boolean() })),
})

export type RevisionSummary = z.infer<typeof revisionSummary>
export type RevisionDetail = z.infer<typeof revisionDetail>
