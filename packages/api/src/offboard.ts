import { kindNames, managers } from '@toolplane/model'
import { subject } from '@toolplane/model/fields'
import { z } from 'zod'
import { planResult } from './plans.ts'

export const offboardRequest = z.strictObject({ subject: subject(['user', 'service_account']) })

export const offboardResult = planResult.extend({
  cancelled: z.array(z.string()).describe('The ids of their pending requests for access.'),
  unlinked: z.array(z.string()).describe('The routes at which they had linked an account.'),
  heldElsewhere: z
    .array(
      z.object({
        kind: z.enum(kindNames),
        namespace: z.string().optional(),
        name: z.string(),
        manager: z.enum(managers),
      }),
    )
    .describe("Other managers' objects that still name them. The Block overrides these."),
})

export type OffboardResult = z.infer<typeof offboardResult>
