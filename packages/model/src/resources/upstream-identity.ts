// What a gateway's admin allows of the two modes in which an upstream gets a token of the caller's own.
import { z } from 'zod'
import { limits } from '../limits.ts'
import { httpUrl, namespaceName, objectName } from './fields.ts'
import { audienceName, credentialPath, hostPatterns, secretKey } from './upstream-security.ts'

export const exchangeGrants = ['token-exchange', 'on-behalf-of'] as const

export const clientId = z.string().regex(/^[\x20-\x7e]{1,256}$/, 'must be printable ASCII')

export const scopes = z
  .array(z.string().regex(/^[!#-[\]-~]{1,256}$/, 'must be one scope: printable ASCII with no space or quote'))
  .min(1)
  .max(limits.scopesPerToken)

const clientSecret = z
  .strictObject({
    name: objectName.optional().describe("A Secret in the gateway's or the token broker's namespace."),
    key: secretKey.optional().describe('Default: clientSecret.'),
    file: credentialPath.optional().describe('Or a file, relative to the credentials directory.'),
  })
  .refine(({ name, key, file }) => (file ? !name && !key : !!name), 'must have either name or file')

const allowance = {
  namespaces: z
    .array(namespaceName)
    .min(1)
    .max(limits.globsPerList)
    .describe('The namespaces whose routes may use it.'),
  hosts: hostPatterns.min(1).describe('The upstream hosts that may receive its tokens.'),
  scopes: scopes.optional().describe('The scopes to ask for.'),
  allowInsecure: z
    .boolean()
    .optional()
    .describe("Lets its tokens go outside the cluster over plain HTTP, or under a route's own CA."),
}

const entries = <Entry extends z.ZodType<{ name: string }>>(entry: Entry) =>
  z
    .array(entry)
    .max(limits.credentialsPerGateway)
    .refine((list) => new Set(list.map(({ name }) => name)).size === list.length, 'must not repeat a name')

export const tokenExchange = z.strictObject({
  grant: z
    .enum(exchangeGrants)
    .optional()
    .describe("RFC 8693's token-exchange (the default), or Microsoft Entra's on-behalf-of."),
  tokenUrl: httpUrl.optional().describe("Default: found by the issuer's OpenID discovery document."),
  client: z
    .strictObject({ id: clientId, secret: clientSecret })
    .describe("The gateway's client at the issuer."),
  audiences: entries(
    z.strictObject({
      name: audienceName.describe('The name by which the issuer knows the upstream.'),
      ...allowance,
    }),
  ),
})

export const authorizationServers = entries(
  z.strictObject({
    name: objectName,
    issuer: httpUrl.describe("The upstream's metadata must name this issuer, and no other is asked."),
    ...allowance,
    client: z
      .strictObject({ id: clientId, secret: clientSecret.optional() })
      .optional()
      .describe('A client that you registered there. Default: Toolplane registers itself.'),
  }),
)

export type ClientSecretSpec = z.infer<typeof clientSecret>
export type TokenExchangeSpec = z.infer<typeof tokenExchange>
export type AudienceSpec = TokenExchangeSpec['audiences'][number]
export type AuthorizationServerSpec = z.infer<typeof authorizationServers>[number]
