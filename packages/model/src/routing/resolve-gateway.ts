import { omit } from 'es-toolkit'
import { defaultClaimNames } from '../caller.ts'
import { issuerConflict } from '../issuers.ts'
import type { GatewayPolicySpec } from '../resources/policies.ts'
import { gatewayDefaultsRef, type Refusal } from '../resources/stored.ts'
import type { AuthorizationServerSpec, TokenExchangeSpec } from '../resources/upstream-identity.ts'
import type { CallerHeaders, CredentialSpec } from '../resources/upstream-security.ts'
import type { ObjectIndex } from '../state/object-index.ts'
import { accessFingerprint } from './fingerprint.ts'
import { beyondRoutingMode } from './gateway-api-limits.ts'
import { servicesIn } from './hosts.ts'
import { type OwnAudiences, ownAudiencesOf } from './own-audiences.ts'
import { gatewayKeyOf, type OnGateway } from './references.ts'
import type { GatewayAccess, GatewayAuth } from './route-table.ts'

export interface ResolvedGateway {
  key: string
  access: GatewayAccess
  accessPrint: string
  allowedNamespaces?: string[]
  allowedUpstreams: string[]
  trustedUpstreams: string[]
  callerHeaders: CallerHeaders
  credentials?: CredentialSpec[]
  tokenExchange?: TokenExchangeSpec
  authorizationServers?: AuthorizationServerSpec[]
  /** Only with one of those two. It depends on every gateway's policy. */
  ownAudiences?: OwnAudiences
  rateLimits?: GatewayPolicySpec['rateLimits']
}

export type Resolution<Served> = { served: Served; refusal?: never } | { served?: never; refusal: Refusal }

export const refused = (reason: string, message: string): { refusal: Refusal } => ({
  refusal: { reason, message },
})

type AuthSpec = GatewayPolicySpec['auth']

function resolveAuth(defaults: AuthSpec = {}, own: AuthSpec = {}): GatewayAuth | undefined {
  // One issuer's keys and clients must never vouch for another's name.
  const inherited =
    own.issuer && own.issuer !== defaults.issuer ? omit(defaults, ['jwksUrl', 'clientIds']) : defaults
  // A policy that names an issuer wants tokens, even where the installation's default is to ask for none.
  const mode = own.mode ?? (own.issuer || own.issuers?.length ? 'jwt' : defaults.mode) ?? 'jwt'
  if (mode === 'none') return { mode }
  const stated = { ...defaultClaimNames, ...inherited, ...own }
  const { issuer, audiences = [], issuers, requiredClaims, ...rest } = stated
  if (!issuer || (audiences.length === 0 && !rest.clientIds)) return undefined
  return {
    ...rest,
    mode,
    issuer,
    audiences,
    ...(Object.keys(requiredClaims ?? {}).length > 0 && { requiredClaims }),
    ...(issuers?.length && { issuers }),
  }
}

/** A GatewayPolicy overrides the installation's default field by field. */
export function resolveGateway(objects: ObjectIndex, key: string): Resolution<ResolvedGateway> {
  const gateway = objects.get('ToolGateway', key)
  if (!gateway) return refused('GatewayNotFound', `ToolGateway ${key} does not exist`)
  const own = objects.get('GatewayPolicy', key)
  if (gateway.withdrawn) return { refusal: gateway.withdrawn }
  if (own?.withdrawn) return refused('PolicyInvalid', `GatewayPolicy ${key}: ${own.withdrawn.message}`)
  if (gateway.spec?.guardrails?.length) {
    return refused('GuardrailsUnsupported', 'Toolplane runs no guardrails, and will not serve without them')
  }
  const defaults = objects.get('GatewayDefaults', gatewayDefaultsRef.name)?.spec
  const auth = resolveAuth(defaults?.auth, own?.spec?.auth)
  if (!auth) {
    return refused(
      'AuthNotConfigured',
      `give GatewayPolicy ${key} auth.issuer and auth.audiences, or auth.mode: none`,
    )
  }
  const conflict = issuerConflict(auth, defaults?.auth?.issuers)
  if (conflict) return refused('IssuerConflict', conflict)
  const policy = { ...defaults, ...own?.spec }
  const callerHeaders = [...(defaults?.callerHeaders ?? []), ...(own?.spec?.callerHeaders ?? [])].map(
    (header) => ({ ...header, name: header.name.toLowerCase() }),
  )
  // Scopes and clients are one issuer's.
  const sameIssuer = auth.mode !== 'none' && auth.issuer === (defaults?.auth?.issuer ?? auth.issuer)
  const signIn = sameIssuer ? policy.signIn : own?.spec?.signIn
  const access = {
    auth,
    agentContext: policy.agentContext ?? 'required',
    // A client that went unlisted would lose its agent's limits, and keep its user's whole access.
    agentClients: { ...defaults?.agentClients, ...own?.spec?.agentClients },
    ...(policy.refusalStatus === 200 && { refusalStatus: policy.refusalStatus }),
    ...(policy.routingMode === 'gateway-api' && { routingMode: policy.routingMode }),
    ...(policy.publicUrl && { publicUrl: new URL(policy.publicUrl).origin }),
    ...(policy.publicUrl && signIn && { signIn }),
    ...(policy.authorizationServers && policy.consoleUrl && { consoleUrl: policy.consoleUrl }),
    ...(policy.corsOrigins?.length && { corsOrigins: policy.corsOrigins }),
    ...(callerHeaders.length > 0 && { callerHeaders: [...new Set(callerHeaders.map(({ name }) => name))] }),
  }
  const unsupported = beyondRoutingMode(access)
  if (unsupported) return unsupported
  // A client's secret is for its own issuer alone.
  const ownIssuer = auth.mode !== 'none' && auth.issuer !== defaults?.auth?.issuer
  const tokenExchange = ownIssuer ? own?.spec?.tokenExchange : policy.tokenExchange
  const { authorizationServers } = policy
  return {
    served: {
      key,
      access,
      accessPrint: accessFingerprint(key, access),
      allowedNamespaces: policy.allowedNamespaces,
      allowedUpstreams: policy.allowedUpstreams ?? [],
      // A tenant's Service could replay a bearer on the caller's other routes.
      trustedUpstreams: policy.trustedUpstreams ?? servicesIn(gateway.namespace),
      callerHeaders,
      credentials: policy.credentials,
      ...((tokenExchange ?? authorizationServers) && {
        tokenExchange,
        authorizationServers,
        ownAudiences: ownAudiencesOf(objects),
      }),
      rateLimits: policy.rateLimits,
    },
  }
}

export type GatewayAt = (key: string) => Resolution<ResolvedGateway>

/** The gateway that serves a route or a Toolset. */
export function gatewayFor(gatewayAt: GatewayAt, object: OnGateway): Resolution<ResolvedGateway> {
  const key = gatewayKeyOf(object)
  if (!key) return refused('GatewayNotFound', 'it names no gateway, and namespace tool-gateway has none')
  const { served, refusal } = gatewayAt(key)
  if (refusal?.reason === 'GatewayNotFound') return { refusal }
  if (refusal) return refused('GatewayNotServed', `ToolGateway ${key}: ${refusal.message}`)
  if (served.allowedNamespaces?.includes(object.namespace) === false) {
    return refused(
      'NamespaceNotAllowed',
      `GatewayPolicy ${key} does not list ${object.namespace} in allowedNamespaces`,
    )
  }
  return { served }
}
