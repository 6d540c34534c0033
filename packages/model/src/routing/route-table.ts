import { z } from 'zod'
import { httpUrl, namespaceName, objectName, serverId } from '../resources/fields.ts'
import { furtherIssuers, issuerFields } from '../resources/issuers.ts'
import { agentContextModes } from '../resources/policies.ts'
import { signIn } from '../resources/sign-in.ts'
import { clientId, exchangeGrants, scopes } from '../resources/upstream-identity.ts'
import {
  audienceName,
  caCertificates,
  credentialHeader,
  credentialPath,
  credentialPrefix,
  movedHeader,
  queryParameter,
  secretKey,
} from '../resources/upstream-security.ts'

export const gatewayAuth = z.discriminatedUnion('mode', [
  z.object({ mode: z.literal('none') }),
  z.object({
    mode: z.enum(['jwt', 'optional']),
    issuer: z.string(),
    /** Empty only where there are `clientIds`. */
    audiences: z.array(z.string()),
    clientIds: issuerFields.clientIds,
    requiredClaims: issuerFields.requiredClaims,
    jwksUrl: z.string().optional(),
    identityClaim: z.string(),
    groupsClaim: z.string(),
    /** As the policy gives them. `issuersOf` fills in their defaults. */
    issuers: furtherIssuers.optional(),
  }),
])

/** How a gateway tells who is calling. */
export const gatewayAccess = z.object({
  auth: gatewayAuth,
  agentContext: z.enum(agentContextModes),
  agentClients: z.record(z.string(), z.string()),
  /** Absent for 403. */
  refusalStatus: z.literal(200).optional(),
  /** Absent in static mode. */
  routingMode: z.literal('gateway-api').optional(),
  publicUrl: httpUrl.optional(),
  signIn: signIn.optional(),
  /** Only where people link accounts, which they do there. */
  consoleUrl: httpUrl.optional(),
  corsOrigins: z.array(httpUrl).optional(),
  /** The names of the policy's, in lower case. */
  callerHeaders: z.array(movedHeader).optional(),
})

export const upstream = z.object({ url: httpUrl, transport: z.enum(['http', 'sse']) })

/** Names a value that only the gateway agent can read. */
const credentialFile = z.object({ name: objectName, file: credentialPath })

export const routeConfig = z.object({
  namespace: namespaceName,
  name: objectName,
  serverId,
  /** Covers every other field here, and the gateway's name and access. */
  fingerprint: z.string().regex(/^[0-9a-f]{32}$/),
  upstream,
  forwardBearer: z.boolean(),
  /** The caller's header whose value is sent as the bearer. */
  bearerFrom: movedHeader.optional(),
  forwardHeaders: z.array(movedHeader).optional(),
  credential: z
    .union([
      credentialFile.extend({ header: credentialHeader, prefix: credentialPrefix }),
      credentialFile.extend({ queryParameter }),
    ])
    .optional(),
  /** The upstream gets a token that the gateway's issuer gives for the caller's. */
  exchange: z
    .object({
      grant: z.enum(exchangeGrants),
      audience: audienceName,
      scopes: z.array(z.string()).optional(),
      tokenUrl: httpUrl.optional(),
      client: z.object({
        id: clientId,
        secretFile: credentialPath,
        /** Where that file comes from, if it is a Secret's. */
        secretRef: z.object({ name: objectName, key: secretKey }).optional(),
      }),
    })
    .optional(),
  /** The upstream gets the token of the caller's linked account, from the token broker. */
  oauth: z
    .object({
      issuer: httpUrl,
      scopes: scopes.optional(),
      client: z.object({ id: clientId, secretFile: credentialPath.optional() }).optional(),
    })
    .optional(),
  tls: z
    .object({
      ca: caCertificates.optional(),
      caCredential: credentialFile.optional(),
      clientCertificate: credentialFile.extend({ keyFile: credentialPath }).optional(),
    })
    .optional(),
})

const texts = z.array(z.string())

/** All of a gateway's static config that is the same on every replica. */
export const routeTable = z.object({
  gateway: z.string(),
  /** Absent when the gateway is deleted or unusable. It then has no routes. */
  access: gatewayAccess.optional(),
  /** Only where routes may ask for callers' own tokens. */
  ownAudiences: z.object({ names: texts, origins: texts, clients: texts }).optional(),
  routes: z.array(routeConfig),
})

export type GatewayAuth = z.infer<typeof gatewayAuth>
export type GatewayAccess = z.infer<typeof gatewayAccess>
export type Upstream = z.infer<typeof upstream>
export type RouteConfig = z.infer<typeof routeConfig>
export type RouteTable = z.infer<typeof routeTable>
