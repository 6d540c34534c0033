import { authzMetadataKey, callerMetadataKey, claimsMetadataKey } from '@toolplane/gateway-protocol'
import { limits } from '@toolplane/model'
import { z } from 'zod'

export const markerPath = '/revision'

/** 0 on the proxy's /metrics while the file on disk is one that it refused. */
export const synchronizedGauge = 'agentgateway_config_synchronized'

export const bridgeTimeoutSeconds = 2

/** The only CEL in the file. None of it holds a user's text. */
export const expressions = {
  claims: 'jwt',
  // Every accepted token has an issuer.
  caller: '{"anonymous": default(jwt.iss, "") == ""}',
  authz: 'extauthz',
} as const

const object = z.strictObject
const literal = z.literal
const one = <Item extends z.ZodType>(item: Item) => z.tuple([item])
const port = z.int().min(1).max(65535)

const extAuthz = object({
  host: z.string(),
  failureMode: object({ denyWithStatus: literal(403) }),
  policies: object({ http: object({ requestTimeout: literal(`${bridgeTimeoutSeconds}s`) }) }),
  includeRequestBody: object({
    maxRequestBytes: literal(limits.mcpBodyBytes),
    allowPartialMessage: literal(false),
    packAsBytes: literal(true),
  }),
  protocol: object({
    grpc: object({
      context: z.record(z.string(), z.string()),
      metadata: object({
        [claimsMetadataKey]: literal(expressions.claims),
        [callerMetadataKey]: literal(expressions.caller).optional(),
      }),
    }),
  }),
})

const listHook = object({
  kind: literal('remote'),
  host: z.string(),
  failureMode: literal('failClosed'),
  methods: object({ 'tools/list': literal('response') }),
  metadata: object({ [authzMetadataKey]: literal(expressions.authz) }),
})

const endpoint = object({ host: z.string(), port, path: z.string().startsWith('/') })
const targetFields = { name: z.string(), policies: object({ backendTLS: object({}) }).optional() }
const target = z.union([
  object({ ...targetFields, mcp: endpoint }),
  object({ ...targetFields, sse: endpoint }),
])

const route = object({
  name: z.string(),
  namespace: z.string(),
  matches: z.array(object({ path: object({ pathPrefix: z.string() }) })),
  policies: object({
    extAuthz,
    mcpGuardrails: object({ processors: one(listHook) }),
    backendAuth: object({ passthrough: object({}) }).optional(),
    urlRewrite: object({ authority: object({ full: z.string() }) }),
    requestHeaderModifier: object({ remove: z.array(z.string()) }),
  }),
  backends: one(object({ mcp: object({ statefulMode: literal('stateful'), targets: one(target) }) })),
})

const jwtAuth = object({
  mode: z.enum(['strict', 'optional']),
  issuer: z.string().min(1),
  audiences: z.array(z.string()).min(1),
  jwks: object({ file: z.string() }),
  jwtValidationOptions: object({ requiredClaims: z.array(z.string()) }),
})

const mcpListener = object({
  name: literal('mcp'),
  protocol: literal('HTTP'),
  policies: object({ jwtAuth }).optional(),
  routes: z.array(route),
})

const markerListener = object({
  name: literal('marker'),
  protocol: literal('HTTP'),
  routes: one(
    object({
      name: literal('marker'),
      matches: one(object({ path: object({ exact: literal(markerPath) }) })),
      policies: object({ directResponse: object({ status: literal(200), body: z.string() }) }),
    }),
  ),
})

/** The part of agentgateway's config that Toolplane renders, and nothing else. */
export const proxyConfig = object({
  config: object({ adminAddr: literal('off'), statsAddr: z.string(), readinessAddr: z.string() }),
  binds: z.tuple([
    object({ port, listeners: one(mcpListener) }),
    object({ port, listeners: one(markerListener) }),
  ]),
})

export type ProxyConfig = z.infer<typeof proxyConfig>
export type ProxyRoute = z.infer<typeof route>
export type ProxyTarget = z.infer<typeof target>
export type ProxyJwtAuth = z.infer<typeof jwtAuth>

export const markerOf = (config: ProxyConfig): string =>
  config.binds[1].listeners[0].routes[0].policies.directResponse.body
