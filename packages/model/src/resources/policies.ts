import { z } from 'zod'
import { limits } from '../limits.ts'
import { agentId, httpUrl, namespaceName, printable, serverId } from './fields.ts'
import { furtherIssuers, issuerFields } from './issuers.ts'
import { signIn } from './sign-in.ts'
import { logPolicy, rateLimits } from './traffic.ts'
import { authorizationServers, tokenExchange } from './upstream-identity.ts'
import {
  callerHeaders,
  credentials,
  forwardHeaders,
  hostPatterns,
  upstreamAuth,
  upstreamTls,
} from './upstream-security.ts'

export const authModes = ['jwt', 'optional', 'none'] as const
export type AuthMode = (typeof authModes)[number]

export const agentContextModes = ['required', 'optional'] as const

const publicUrl = httpUrl.refine(
  (text) => /^https?:\/\/[a-z0-9._:[\]-]+\/?$/i.test(text),
  'must be a scheme, a host and perhaps a port, with no path',
)

const origin = httpUrl.refine(
  (text) => URL.canParse(text) && new URL(text).origin === text,
  'must be an origin as a browser sends it, such as https://app.example.com',
)

export const gatewayPolicySpec = z.strictObject({
  auth: z
    .strictObject({
      mode: z
        .enum(authModes)
        .optional()
        .describe(
          'jwt (the default) needs a token, optional makes a caller without one anonymous, and none opens every route to all.',
        ),
      ...issuerFields,
      issuers: furtherIssuers.optional().describe('Further issuers, whose subjects carry their names.'),
    })
    .optional(),
  agentContext: z
    .enum(agentContextModes)
    .optional()
    .describe('Whether a call needs a signed agent context when the bridge has a secret. Default: required.'),
  agentClients: z
    .record(printable, agentId)
    .optional()
    .describe(
      "OAuth client id to agent id: that client's tokens are the agent's. A key may also be client@ISSUER:ID, or a service account's subject. It adds to the installation's.",
    ),
  refusalStatus: z
    .literal([403, 200])
    .optional()
    .describe(
      'The HTTP status of a refusal to a caller who may connect. 200 is for clients that drop their session on any 4xx. Default: 403.',
    ),
  routingMode: z
    .enum(['static', 'gateway-api'])
    .optional()
    .describe(
      "Whether routes reach the proxy as a file, or as objects for agentgateway's controller. Default: static.",
    ),
  allowedNamespaces: z
    .array(namespaceName)
    .optional()
    .describe('The namespaces whose routes it serves. Default: all.'),
  allowedUpstreams: hostPatterns
    .optional()
    .describe('Addresses that routes may use although they are loopback, link-local or otherwise refused.'),
  trustedUpstreams: hostPatterns
    .optional()
    .describe(
      "Hosts that receive the caller's bearer. Default: the Services in the gateway's own namespace.",
    ),
  publicUrl: publicUrl.optional().describe('Where clients reach the gateway. Turns on OAuth discovery.'),
  signIn: signIn.optional().describe('How MCP clients get a token. It needs publicUrl.'),
  corsOrigins: z
    .array(origin)
    .max(limits.corsOrigins)
    .optional()
    .describe('The web pages that may call the gateway. Default: none.'),
  callerHeaders: callerHeaders
    .optional()
    .describe(
      "Headers that carry callers' credentials, besides those whose names say so. It adds to the installation's.",
    ),
  rateLimits: rateLimits
    .optional()
    .describe('For each route whose RoutePolicy has none. Routes are counted apart.'),
  credentials: credentials.optional().describe('What routes may present to upstreams, by name.'),
  tokenExchange: tokenExchange
    .optional()
    .describe("For mode exchange: how the issuer gives upstreams their own tokens for callers'."),
  authorizationServers: authorizationServers
    .optional()
    .describe('For mode oauth: where people may link their accounts, and for which routes.'),
})

export type GatewayPolicySpec = z.infer<typeof gatewayPolicySpec>

export const routePolicySpec = z.strictObject({
  serverId: serverId.optional().describe('Replaces the id in /mcp/<id> and in OpenFGA.'),
  transport: z
    .enum(['http', 'sse'])
    .optional()
    .describe("Streamable HTTP, or the older SSE. Default: the ToolServer's, else what a probe finds."),
  upstreamAuth: upstreamAuth
    .optional()
    .describe(
      "The credential that the upstream receives. By default, trustedUpstreams get the caller's token, and others get none.",
    ),
  forwardHeaders: forwardHeaders
    .optional()
    .describe("Headers with callers' credentials that the upstream receives under their own names."),
  tls: upstreamTls.optional().describe('For an https upstream.'),
  rateLimits: rateLimits
    .optional()
    .describe("A call must fit all of these. Default: its gateway's, which [] turns off."),
  log: logPolicy.optional().describe('What the decision log records besides the usual fields.'),
  pinTools: z.boolean().optional().describe('Hides and refuses a new or changed tool until it is approved.'),
})

export type RoutePolicySpec = z.infer<typeof routePolicySpec>
