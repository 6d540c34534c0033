import ipaddr from 'ipaddr.js'
import { z } from 'zod'
import { agentContextHeader, agentSignatureHeader } from '../agent-context.ts'
import { limits } from '../limits.ts'
import { relayHeader, toolsetHeader } from '../routing/caller-headers.ts'
import { namespaceName, objectName } from './fields.ts'

export const hostPatterns = z
  .array(
    z
      .string()
      .refine(
        (entry) => /^[a-z0-9*?._-]+$/.test(entry) || ipaddr.isValid(entry) || ipaddr.isValidCIDR(entry),
        'must be a lower-case host name or glob, an address or a CIDR range, with no scheme or port',
      ),
  )
  .max(limits.globsPerList)

const protocolHeaders =
  /^(host|accept.*|connection|content-.*|expect|keep-alive|last-event-id|mcp-.*|te|trailer|transfer-encoding|upgrade)$/
const callersOwnHeaders = [
  'proxy-authorization',
  'cookie',
  agentContextHeader,
  agentSignatureHeader,
  relayHeader,
  toolsetHeader,
]

const headerOtherThan = (refused: string[]) =>
  z
    .string()
    .regex(/^[A-Za-z][A-Za-z0-9-]{0,127}$/, 'must be a header name: letters, digits and hyphens')
    .refine((name) => !protocolHeaders.test(name.toLowerCase()), 'must not be a header of HTTP or MCP itself')
    .refine((name) => !refused.includes(name.toLowerCase()), `must be none of ${refused.join(', ')}`)

export const credentialHeader = headerOtherThan(callersOwnHeaders)
export const movedHeader = headerOtherThan(['authorization', ...callersOwnHeaders])
export const queryParameter = z
  .string()
  .regex(/^[A-Za-z0-9_.~-]{1,128}$/, 'must be letters, digits, dots, hyphens and underscores')
export const credentialPrefix = z
  .string()
  .regex(/^([!-~][ -~]{0,63})?$/, 'must be up to 64 printable ASCII characters')

// No leading dot, so no `..` and none of the kubelet's own entries.
const fileName = '[A-Za-z0-9_][A-Za-z0-9._-]{0,252}'

export const credentialPath = z
  .string()
  .max(1024)
  .regex(
    new RegExp(`^${fileName}(/${fileName})*$`),
    'must be a path inside the credentials directory, such as github/token',
  )

export const secretKey = z
  .string()
  .regex(new RegExp(`^${fileName}$`), 'must be letters, digits, dots, hyphens and underscores')

export const audienceName = z.string().regex(/^[\x21-\x7e]{1,256}$/, 'must be printable ASCII with no space')

const credentialTypes = ['token', 'clientCertificate', 'ca'] as const

const credential = z
  .strictObject({
    name: objectName,
    type: z.enum(credentialTypes).optional().describe('Default: token.'),
    file: credentialPath
      .optional()
      .describe(
        "A path in the gateway agent's credentials directory. The file of a client certificate also holds its key.",
      ),
    secret: z
      .strictObject({
        name: objectName,
        key: secretKey.optional().describe('Default: token, ca.crt, or tls.crt with tls.key.'),
      })
      .optional()
      .describe("A Secret in the gateway's namespace."),
    namespaces: z
      .array(namespaceName)
      .min(1)
      .max(limits.globsPerList)
      .describe('The namespaces whose routes may use it.'),
    hosts: hostPatterns.min(1).describe('The upstream hosts that it may be used with.'),
    header: credentialHeader.optional().describe('Where a token goes. Default: Authorization.'),
    queryParameter: queryParameter.optional().describe("Puts a token in the URL's query instead."),
    prefix: credentialPrefix
      .optional()
      .describe('Put before a token. Default: "Bearer " in Authorization, else none.'),
    allowInsecure: z
      .boolean()
      .optional()
      .describe(
        "Lets a token go outside the cluster and trustedUpstreams over plain HTTP, or under a route's own CA.",
      ),
  })
  .superRefine((given, context) => {
    if (!given.file === !given.secret) {
      context.addIssue({ code: 'custom', message: 'must have either file or secret' })
    }
    if (given.queryParameter && (given.header || given.prefix !== undefined)) {
      context.addIssue({ code: 'custom', path: ['queryParameter'], message: 'takes no header or prefix' })
    }
    for (const field of ['header', 'queryParameter', 'prefix', 'allowInsecure'] as const) {
      if (given[field] !== undefined && (given.type ?? 'token') !== 'token')
        context.addIssue({ code: 'custom', path: [field], message: 'is for a token only' })
    }
  })

export type CredentialSpec = z.infer<typeof credential>

export const credentials = z
  .array(credential)
  .max(limits.credentialsPerGateway)
  .refine((list) => new Set(list.map(({ name }) => name)).size === list.length, 'must not repeat a name')

export const upstreamAuth = z
  .strictObject({
    mode: z
      .enum(['forward', 'none', 'credential', 'header', 'exchange', 'oauth'])
      .describe(
        "The caller's bearer, nothing, a credential of the gateway's, a header of the caller's, a token exchanged for the caller's, or that of the caller's linked account.",
      ),
    credential: objectName.optional().describe('With mode credential: a token in the GatewayPolicy.'),
    header: movedHeader.optional().describe('With mode header: its value is sent as the bearer.'),
    audience: audienceName
      .optional()
      .describe("With mode exchange: one in the GatewayPolicy. Default: the only one for the route's host."),
    authorizationServer: objectName
      .optional()
      .describe(
        'With mode oauth: one of the authorizationServers in the GatewayPolicy. Default: the only one for the host.',
      ),
  })
  .superRefine((given, context) => {
    for (const field of ['credential', 'header'] as const) {
      if ((given.mode === field) === (given[field] !== undefined)) continue
      const message = given.mode === field ? `is needed with mode ${field}` : `is for mode ${field} only`
      context.addIssue({ code: 'custom', path: [field], message })
    }
    for (const [field, mode] of [
      ['audience', 'exchange'],
      ['authorizationServer', 'oauth'],
    ] as const) {
      if (given[field] !== undefined && given.mode !== mode)
        context.addIssue({ code: 'custom', path: [field], message: `is for mode ${mode} only` })
    }
  })

export const forwardHeaders = z.array(movedHeader).max(limits.callerHeaders)

export const callerHeaders = z
  .array(
    z.strictObject({
      name: movedHeader,
      namespaces: z
        .array(namespaceName)
        .max(limits.globsPerList)
        .optional()
        .describe('The namespaces whose routes may ask for it. Default: all.'),
    }),
  )
  .max(limits.callerHeaders)

export type CallerHeaders = z.infer<typeof callerHeaders>

export const caCertificates = z
  .string()
  .max(limits.inlineCaBytes)
  .regex(
    /^\s*(-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----\s*)+$/,
    'must be PEM certificates and nothing else',
  )

export const upstreamTls = z
  .strictObject({
    ca: caCertificates.optional().describe("PEM certificates, trusted in place of the system's."),
    caCredential: objectName
      .optional()
      .describe('A credential of type ca in the GatewayPolicy, trusted in the same way.'),
    clientCertificate: objectName
      .optional()
      .describe('A credential of type clientCertificate in the GatewayPolicy, to present to the upstream.'),
  })
  .refine(({ ca, caCredential }) => !(ca && caCredential), 'must not have both ca and caCredential')
