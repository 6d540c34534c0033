import {
  authzMetadataKey,
  callerMetadataKey,
  claimsMetadataKey,
  sessionHeader,
} from '@toolplane/gateway-protocol'
import { gatewayHeader, limits, relayHeader } from '@toolplane/model'
import { z } from 'zod'
import { expressions, relayHost, resourceMetadataPath } from './expressions.ts'

export const markerPath = '/revision'

/** 0 on the proxy's /metrics while the file on disk is one that it refused. */
export const synchronizedGauge = 'agentgateway_config_synchronized'

/** There too, by `status` and `reason`. */
export const requestsCounter = 'agentgateway_requests_total'
/** Its reasons for a 401, by who refused the token. */
export const unauthorizedReasons = { proxy: 'JwtAuth', bridge: 'DirectResponse' } as const

export const bridgeTimeoutSeconds = 2

const object = z.strictObject
const literal = z.literal
const one = <Item extends z.ZodType>(item: Item) => z.tuple([item])
const port = z.int().min(1).max(65535)

const extAuthz = object({
  host: z.string(),
  failureMode: object({ denyWithStatus: literal(403) }),
  policies: object({ http: object({ requestTimeout: z.string().regex(/^\d+s$/) }) }),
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

const resultHook = object({
  kind: literal('remote'),
  host: z.string(),
  failureMode: literal('failClosed'),
  methods: object({ '*': literal('response') }),
  metadata: object({ [authzMetadataKey]: literal(expressions.authz) }),
})

const endpoint = object({ host: z.string(), port, path: z.string().startsWith('/') })
const backendTLS = object({ root: z.string(), cert: z.string(), key: z.string() }).partial()
const targetFields = { name: z.string(), policies: object({ backendTLS }).optional() }
const target = z.union([
  object({ ...targetFields, mcp: endpoint }),
  object({ ...targetFields, sse: endpoint }),
])

const provider = object({
  issuer: z.string().min(1),
  audiences: z.array(z.string()).min(1).optional(),
  jwks: object({ file: z.string() }),
  jwtValidationOptions: object({ requiredClaims: z.array(z.string()) }),
})

const jwtMode = z.enum(['strict', 'optional'])

const jwtAuth = z.union([
  provider.extend({ mode: jwtMode }),
  object({ mode: jwtMode, providers: z.array(provider) }),
])

const key = object({
  value: object({ file: z.string() }),
  location: z.union([
    object({ header: object({ name: z.string(), prefix: z.string() }) }),
    object({ queryParameter: object({ name: z.string() }) }),
  ]),
})

export const accessTokenType = 'urn:ietf:params:oauth:token-type:access_token'

const oauthTokenExchange = object({
  host: z.string(),
  path: z.string(),
  audiences: one(z.string()),
  requestedTokenType: literal(accessTokenType),
  subjectToken: object({ source: object({ expression: literal(expressions.callersToken) }) }),
  additionalParams: object({ links: literal(expressions.links) }),
  clientAuth: object({ clientId: z.string(), clientSecret: z.string() }),
})

const moveBearer = object({
  metadata: object({ bearerFrom: z.string() }),
  set: object({ authorization: literal(expressions.movedBearer) }),
})

const endLostSession = object({ set: object({ ':status': literal(expressions.sseStatus) }) })

const usualTransformations = object({ request: moveBearer, response: endLostSession }).partial()

const withNewBody = usualTransformations.extend({
  condition: literal(expressions.hasNewBody),
  request: moveBearer.partial().extend({ body: literal(expressions.newBody) }),
})

const sharedPolicy = object({
  name: object({ name: z.string(), namespace: literal('default') }),
  target: object({
    gateway: object({
      gatewayName: literal('default'),
      gatewayNamespace: literal('default'),
      listenerName: literal('mcp'),
    }),
  }),
  phase: literal('route'),
  policy: object({ jwtAuth, transformations: object({ conditional: z.array(withNewBody) }) }).partial(),
})

const pathMatch = object({ path: object({ pathPrefix: z.string() }) })
const relayed = object({ name: literal(relayHeader), value: object({ exact: z.string() }) })

const route = object({
  name: z.string(),
  namespace: z.string(),
  matches: z.array(pathMatch.extend({ headers: one(relayed).optional() })),
  policies: object({
    jwtAuth: jwtAuth.optional(),
    extAuthz,
    mcpGuardrails: object({ processors: one(resultHook) }),
    backendAuth: z
      .union([object({ passthrough: object({}) }), object({ key }), object({ oauthTokenExchange })])
      .optional(),
    transformations: object({ conditional: z.tuple([withNewBody, usualTransformations]) }).optional(),
    urlRewrite: object({ authority: object({ full: z.string() }) }),
    requestHeaderModifier: object({ remove: z.array(z.string()) }),
  }),
  backends: one(object({ mcp: object({ statefulMode: literal('stateful'), targets: one(target) }) })),
})

const cors = object({
  allowOrigins: z.array(z.string()),
  allowMethods: z.array(z.string()),
  allowHeaders: one(literal('*')),
  exposeHeaders: z.array(z.string()),
  maxAge: z.string(),
})

const listenerTransformations = object({
  request: object({
    metadata: object({
      publicUrl: z.string(),
      issuer: z.string(),
      scope: z.string(),
      relayToken: z.string(),
    }).partial(),
    set: object({ ':authority': literal(expressions.toRelay) }).optional(),
  }),
  response: object({
    set: object({
      [sessionHeader]: literal(expressions.sealedSession),
      ':status': literal(expressions.status),
      'proxy-status': literal(expressions.proxyStatus),
      'www-authenticate': literal([
        expressions.challenge,
        expressions.scopedChallenge,
        expressions.plainChallenge,
      ]).optional(),
    }),
    remove: one(literal('location')),
  }),
})

const relayRoute = object({
  name: literal('stream-relay'),
  hostnames: one(literal(relayHost)),
  policies: object({ jwtAuth: jwtAuth.optional(), backendAuth: object({ passthrough: object({}) }) }),
  backends: one(
    object({ host: z.string(), policies: object({ http: object({ version: literal('HTTP/1.1') }) }) }),
  ),
})

const keyedRelayRoute = relayRoute
  .omit({ hostnames: true })
  .extend({ name: literal('keyed-relay'), matches: z.array(pathMatch) })

const toolsetsRoute = object({
  name: literal('toolsets'),
  matches: z.array(z.union([pathMatch, object({ path: object({ exact: z.string() }) })])),
  policies: object({
    ...relayRoute.shape.policies.shape,
    requestHeaderModifier: object({ set: object({ [gatewayHeader]: z.string() }) }),
  }),
  backends: relayRoute.shape.backends,
})

const metadataRoute = object({
  name: literal('resource-metadata'),
  matches: one(object({ path: object({ pathPrefix: literal(resourceMetadataPath) }) })),
  policies: object({
    directResponse: object({
      status: literal(200),
      bodyExpression: literal([expressions.resourceMetadata, expressions.scopedResourceMetadata]),
      headers: object({ 'content-type': literal(expressions.jsonType) }),
    }),
  }),
})

const notFoundRoute = object({
  name: literal('not-found'),
  matches: one(object({ path: object({ pathPrefix: literal('/') }) })),
  policies: object({
    jwtAuth: jwtAuth.optional(),
    extAuthz: extAuthz.optional(),
    directResponse: object({ status: literal(404), body: z.string() }),
  }),
})

const mcpListener = object({
  name: literal('mcp'),
  protocol: literal('HTTP'),
  policies: object({ cors, transformations: listenerTransformations }).partial().optional(),
  routes: z.array(z.union([route, relayRoute, keyedRelayRoute, toolsetsRoute, metadataRoute, notFoundRoute])),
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
  frontendPolicies: object({ http: object({ maxBufferSize: literal(limits.mcpResultBytes) }) }),
  policies: z.array(sharedPolicy),
  binds: z.tuple([
    object({ port, listeners: one(mcpListener) }),
    object({ port, listeners: one(markerListener) }),
  ]),
})

export type ProxyConfig = z.infer<typeof proxyConfig>
export type ProxyListener = z.infer<typeof mcpListener>
export type ProxyCors = z.infer<typeof cors>
export type ProxyExtAuthz = z.infer<typeof extAuthz>
export type ProxyRoute = z.infer<typeof route>
export type ProxyToolsetsRoute = z.infer<typeof toolsetsRoute>
export type ProxyTokenExchange = z.infer<typeof oauthTokenExchange>
export type ProxyTarget = z.infer<typeof target>
export type ProxyJwtAuth = z.infer<typeof jwtAuth>
