import {
  type AuthMode,
  agentContextModes,
  authModes,
  type ClaimNames,
  defaultClaimNames,
  type GatewayAccess,
  keyOf,
  linkAddressAt,
  type RouteConfig,
} from '@toolplane/model'
import { uniq } from 'es-toolkit'
import stringify from 'safe-stable-stringify'
import { z } from 'zod'
import {
  decodeTokenRules,
  encodedTokenRules,
  encodeTokenRules,
  type TokenRules,
  tokenRulesOf,
} from './token-rules.ts'

/** All that a bridge needs to know of a route and its gateway. It comes with each request. */
export interface RouteContext extends ClaimNames, Pick<GatewayAccess, 'agentContext' | 'refusalStatus'> {
  server: string
  fingerprint: string
  auth: AuthMode
  /** OAuth client id to agent id. */
  agentClients: ReadonlyMap<string, string>
  /** The web pages that may call. */
  origins: string[]
  /** The headers that the gateway's admin lists as credentials. */
  callerHeaders: string[]
  /** Those credential headers that this route asks for. */
  ownHeaders: string[]
  /** On a route that takes linked accounts: its key, and where a person links one. */
  link?: string
  linkUrl?: string
  /** Absent where the proxy's own check of a token is all that there is. */
  tokens?: TokenRules
}

export function routeContextOf(
  {
    serverId,
    fingerprint,
    bearerFrom,
    forwardHeaders = [],
    oauth,
    namespace = '',
    name = '',
  }: Pick<RouteConfig, 'serverId' | 'fingerprint'> & Partial<RouteConfig>,
  access: GatewayAccess,
): RouteContext {
  const { auth, agentContext, agentClients, refusalStatus, corsOrigins = [], callerHeaders = [] } = access
  const tokens = tokenRulesOf(access, { namespace, name })
  const { identityClaim, groupsClaim } = auth.mode === 'none' ? defaultClaimNames : auth
  const link = oauth && keyOf({ namespace, name })
  return {
    server: serverId,
    fingerprint,
    auth: auth.mode,
    identityClaim,
    groupsClaim,
    agentContext,
    agentClients: new Map(Object.entries(agentClients)),
    ...(refusalStatus && { refusalStatus }),
    origins: corsOrigins,
    callerHeaders,
    ownHeaders: uniq(bearerFrom ? [bearerFrom, ...forwardHeaders] : forwardHeaders),
    ...(link && { link, linkUrl: access.consoleUrl && linkAddressAt(access.consoleUrl, link) }),
    ...(tokens && { tokens }),
  }
}

/** Stands for the server and the fingerprint of the paths that no route has. A route's fingerprint is a hash. */
export const noRoute = 'none'

/** For those paths. Gives nothing where the proxy's own check of a token is all that there is. */
export function noRouteContextOf(access: GatewayAccess): RouteContext | undefined {
  const tokens = tokenRulesOf(access)
  return (
    tokens && {
      ...defaults,
      server: noRoute,
      fingerprint: noRoute,
      auth: access.auth.mode,
      agentClients: noAgentClients,
      origins: [],
      callerHeaders: [],
      ownHeaders: [],
      tokens,
    }
  )
}

const defaults = { ...defaultClaimNames, agentContext: 'required', agentClients: '{}' } as const

/** As ext_authz `context_extensions`. Defaults are left out, since every route repeats the rest. */
export function encodeRouteContext({ tokens, ...context }: RouteContext): Record<string, string> {
  const agentClients = stringify(Object.fromEntries(context.agentClients))
  const fields = { ...context, agentClients, ...(tokens && encodeTokenRules(tokens)) }
  return Object.fromEntries(
    Object.entries(fields)
      .map(([key, value]) => [key, Array.isArray(value) ? value.join(' ') : String(value ?? '')])
      .filter(([key, value]) => value !== '' && value !== defaults[key as keyof typeof defaults]),
  )
}

const text = z.string().min(1)
const words = text.transform((joined) => joined.split(' ')).default(() => [])

// A key from a newer renderer may be a restriction, so it is refused and not ignored.
const encoded = z.strictObject({
  server: text,
  fingerprint: text,
  auth: z.enum(authModes),
  identityClaim: text.default(defaults.identityClaim),
  groupsClaim: text.default(defaults.groupsClaim),
  agentContext: z.enum(agentContextModes).default(defaults.agentContext),
  agentClients: text.default(defaults.agentClients),
  refusalStatus: z
    .literal('200')
    .transform(() => 200 as const)
    .optional(),
  origins: words,
  callerHeaders: words,
  ownHeaders: words,
  link: text.optional(),
  linkUrl: text.optional(),
  ...encodedTokenRules,
})

const noAgentClients: ReadonlyMap<string, string> = new Map()

function parseAgentClients(json: string): ReadonlyMap<string, string> | undefined {
  if (json === defaults.agentClients) return noAgentClients
  try {
    const clients = JSON.parse(json)
    if (Object.getPrototypeOf(clients) !== Object.prototype) return undefined
    const entries = Object.entries<string>(clients)
    return entries.every(([, agent]) => typeof agent === 'string' && agent) ? new Map(entries) : undefined
  } catch {
    return undefined
  }
}

/** Gives nothing when a value is missing or unknown, and the request must then be refused. */
export function decodeRouteContext(extensions: Readonly<Record<string, unknown>>): RouteContext | undefined {
  const { data } = encoded.safeParse(extensions)
  const agentClients = data && parseAgentClients(data.agentClients)
  if (!agentClients) return undefined
  const tokens = decodeTokenRules(data)
  if (tokens === 'incomplete') return undefined
  return Object.assign(data, { agentClients }, tokens && { tokens })
}
