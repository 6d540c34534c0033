import { limits } from './limits.ts'
import type { Subject } from './subjects.ts'

export interface ClaimNames {
  identityClaim: string
  groupsClaim: string
}

export const defaultClaimNames: ClaimNames = { identityClaim: 'sub', groupsClaim: 'groups' }

/** Who a verified token speaks for. */
export interface Caller extends Subject {
  type: 'user' | 'service_account' | 'anonymous'
  groups: string[]
  displayName?: string
  /** The OAuth client that the token was issued to. */
  client?: string
  /** The token's `sub`, which differs from `id` for a service account or another identity claim. */
  sub?: string
}

export const anonymousCaller: Caller = { type: 'anonymous', id: '', groups: [] }

type Claims = Readonly<Record<string, unknown>>

const text = (value: unknown): string | undefined =>
  typeof value === 'string' && value !== '' ? value : undefined

/** A user name alone proves nothing, since a person may choose one that starts with `service-account-`. */
function isClientToken(claims: Claims, client: string): boolean {
  const keycloak =
    claims.client_id === client && claims.preferred_username === `service-account-${client.toLowerCase()}`
  return keycloak || claims.sub === client || claims.gty === 'client-credentials' || claims.idtyp === 'app'
}

/** Reads the caller from verified claims, or says why they name no one. */
export function callerFromClaims(claims: Claims, names: ClaimNames): Caller | { problem: string } {
  const claimed = claims[names.groupsClaim]
  const groups = (Array.isArray(claimed) ? claimed : [claimed]).filter(
    (group): group is string => !!text(group),
  )
  if (groups.length > limits.groupsPerToken) {
    return { problem: `the token holds more than ${limits.groupsPerToken} groups` }
  }
  const client = text(claims.azp) ?? text(claims.client_id) ?? text(claims.cid)
  const displayName = text(claims.preferred_username) ?? text(claims.email) ?? text(claims.name)
  const sub = text(claims.sub)
  if (client && isClientToken(claims, client)) {
    return { type: 'service_account', id: client, groups, displayName, client, sub }
  }
  const id = text(claims[names.identityClaim])
  if (!id) return { problem: `the token has no "${names.identityClaim}" claim` }
  if (names.identityClaim === 'email' && claims.email_verified !== true) {
    return { problem: 'the email address in the token is not verified' }
  }
  return { type: 'user', id, groups, displayName, client, sub }
}
