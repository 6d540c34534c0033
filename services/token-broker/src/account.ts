import type { AuthorizationServerMetadata } from '@modelcontextprotocol/client'
import { issuersOf, parseSubject, type ResolvedGateway } from '@toolplane/model'

export interface OAuthClient {
  client_id: string
  client_secret?: string
  token_endpoint_auth_method?: string
  /** An admin's secret is read at each use, so that it can be replaced. */
  secretFile?: string
  /** It was made by dynamic registration, so no one can mend it. */
  registered?: true
}

/** All that is settled when a person begins to link. Nothing that a route or a server says later can alter it. */
export interface Terms {
  subject: string
  /** What the subject meant at the gateway. See `meaningOf`. */
  meaning: string
  route: string
  binding: string
  gateway: string
  /** The gateway's, for when it has gone. */
  allowedUpstreams: string[]
  server: AuthorizationServerMetadata
  client: OAuthClient
  resource: string
}

export interface Attempt extends Terms {
  redirectUri: string
  codeVerifier: string
}

export interface Tokens {
  accessToken: string
  refreshToken?: string
  /** In milliseconds since the epoch. Both are absent for a token with no end. */
  refreshAt?: number
  expiresAt?: number
}

export interface Account extends Terms {
  tokens: Tokens
}

/** Under another issuer, or read from another claim, the same subject is someone else. */
export function meaningOf({ access }: ResolvedGateway, subject: string): string {
  const trusted = issuersOf(access.auth).find(({ name }) => name === parseSubject(subject)?.issuer)
  return `${trusted?.identityClaim} of ${trusted?.issuer}`
}
