import { z } from 'zod'

// Each flow sets these itself.
const reserved =
  /^(client_id|client_secret|redirect_uri|response_(type|mode)|scope|state|nonce|code_challenge.*)$/

const parameters = z
  .string()
  .regex(/^[\w.-]+=[^&\s]*(&[\w.-]+=[^&\s]*)*$/, 'must be a query string, such as a=1&b=2')
  .transform((text) => Object.fromEntries(new URLSearchParams(text)))
  .refine(
    (given) => !Object.keys(given).some((name) => reserved.test(name)),
    'must leave the client, scope, redirect, response, state, nonce and PKCE to Toolplane',
  )

export const signInSettings = {
  TOOLPLANE_CONSOLE_SCOPES: z
    .string()
    .regex(/(^| )openid( |$)/, 'must be scopes separated by spaces, with openid among them')
    .default('openid profile email')
    .describe('What the console and `login` ask the issuer for.'),
  TOOLPLANE_CONSOLE_PARAMETERS: parameters
    .optional()
    .describe("More parameters for those requests, as a query string. Default: `audience=` and the API's."),
  TOOLPLANE_CONSOLE_CLIENT_SECRET: z
    .string()
    .optional()
    .describe("That client's secret, where the issuer has no public clients. It stays in the route service."),
}
