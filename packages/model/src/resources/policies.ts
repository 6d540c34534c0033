import ipaddr from 'ipaddr.js'
import { z } from 'zod'
import { limits } from '../limits.ts'
import { agentId, httpUrl, namespaceName, serverId } from './fields.ts'

export const authModes = ['jwt', 'optional', 'none'] as const
export type AuthMode = (typeof authModes)[number]

export const agentContextModes = ['required', 'optional'] as const

const printable = z.string().regex(/^[\x21-\x7e]{1,256}$/, 'must be printable ASCII with no space')

const hostPatterns = z
  .array(
    z
      .string()
      .refine(
        (entry) => /^[a-z0-9*?._-]+$/.test(entry) || ipaddr.isValid(entry) || ipaddr.isValidCIDR(entry),
        'must be a lower-case host name or glob, an address or a CIDR range, with no scheme or port',
      ),
  )
  .max(limits.globsPerList)

export const gatewayPolicySpec = z.strictObject({
  auth: z
    .strictObject({
      mode: z.enum(authModes).optional().describe('Default: jwt.'),
      issuer: httpUrl.optional(),
      audiences: z.array(printable).min(1).max(32).optional(),
      jwksUrl: httpUrl.optional().describe("Default: found by the issuer's OpenID discovery document."),
      identityClaim: printable.optional().describe('Default: sub. An email counts only when verified.'),
      groupsClaim: printable.optional().describe('Default: groups.'),
    })
    .optional(),
  agentContext: z
    .enum(agentContextModes)
    .optional()
    .describe('Whether a call needs a signed agent context when the bridge has a secret. Default: required.'),
  agentClients: z
    .record(printable, agentId)
    .optional()
    .describe("OAuth client id to agent id: that client's tokens are the agent's."),
  allowedNamespaces: z.array(namespaceName).optional().describe('Whose routes it serves. Default: all.'),
  allowedUpstreams: hostPatterns
    .optional()
    .describe('Loopback, link-local and unspecified addresses that routes may use after all.'),
  trustedUpstreams: hostPatterns
    .optional()
    .describe("Hosts that receive the caller's bearer. Default: cluster-local Services."),
})

export type GatewayPolicySpec = z.infer<typeof gatewayPolicySpec>

export const routePolicySpec = z.strictObject({
  serverId: serverId.optional().describe('Replaces the id in /mcp/<id> and in OpenFGA.'),
})
