import { z } from 'zod'
import { limits } from '../limits.ts'

/** RFC 6749's characters for a scope, but for `$`, which clients expand in their config files. */
export const oauthWord = z
  .string()
  .regex(/^[!#%-[\]-~]{1,256}$/, 'must be printable ASCII with no space, quote, backslash or $')

export const signIn = z.strictObject({
  scopes: z
    .array(oauthWord)
    .min(1)
    .max(limits.signInScopes)
    .optional()
    .describe('What clients must ask the issuer for. Each 401 and the resource metadata list them.'),
  clientId: oauthWord
    .optional()
    .describe('The public client that `connect` names, where the issuer lets no client register itself.'),
  callbackPort: z
    .int()
    .min(1024)
    .max(65535)
    .optional()
    .describe("The port on localhost in that client's redirect URIs. Default: 8251."),
})

export type SignIn = z.infer<typeof signIn>
