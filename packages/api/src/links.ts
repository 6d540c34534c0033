import { limits } from '@toolplane/model'
import { z } from 'zod'

export const accountLink = z
  .object({
    route: z.string().describe('NAMESPACE/NAME.'),
    state: z.enum(['linked', 'unlinked']),
    linkedAt: z.string().optional(),
    upstream: z
      .string()
      .optional()
      .describe('The origin that gets the token. Absent while the route is not served.'),
    authorizationServer: z.string(),
    url: z.string().optional().describe('The page of the console at which to link.'),
  })
  .meta({ id: 'AccountLink' })

export const accountLinks = z.object({ items: z.array(accountLink) })

export const begunLink = z.object({
  authorizationUrl: z.string().describe("Where to send the person's browser."),
})

export const finishLinkRequest = z.strictObject({
  callbackUrl: z
    .url()
    .max(limits.tokenBytes)
    .describe('The whole address to which the authorization server sent the browser back.'),
})

export const unlinkResult = z.object({
  revision: z.int(),
  routes: z.array(z.string()).describe('Those that were unlinked.'),
})

export type AccountLink = z.infer<typeof accountLink>
export type UnlinkResult = z.infer<typeof unlinkResult>
