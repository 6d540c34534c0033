import { type Caller, callerFromClaims, claimAt } from './caller.ts'
import type { TrustedIssuer } from './issuers.ts'
import { type Claims, text } from './program-tokens.ts'
import { someOf } from './some-of.ts'
import { formatSubject, issuerNameForm } from './subjects.ts'

export interface TokenProblem {
  problem: string
  /** The token is not meant for this place, so the answer is 401. Otherwise it is, but names no one. */
  invalid?: true
}

export const audiencesOf = ({ aud }: Claims): string[] => [aud].flat().flatMap((one) => text(one) ?? [])

/** A token that has an audience is judged by that alone. Cognito's ID tokens have one, and its access tokens a client. */
function audienceProblem(
  claims: Claims,
  { audiences, clientIds }: TrustedIssuer,
  isOwnUrl: (audience: string) => boolean,
): string | undefined {
  if (claims.aud !== undefined) {
    const given = audiencesOf(claims)
    return given.some((audience) => audiences.includes(audience) || isOwnUrl(audience))
      ? undefined
      : `the token's audience (${someOf(given) || 'none'}) is not accepted here`
  }
  if (!clientIds) return 'the token has no audience'
  if (claims.token_use !== 'access') return 'the token has no audience, and its token_use is not access'
  return clientIds.includes(text(claims.client_id) ?? '')
    ? undefined
    : 'the token has no audience, and its client_id is not in clientIds'
}

function claimProblem(claims: Claims, { requiredClaims = {} }: TrustedIssuer): string | undefined {
  const fits = (value: unknown, allowed: string[]) =>
    ['string', 'number', 'boolean'].includes(typeof value) && allowed.includes(String(value))
  const [name] =
    Object.entries(requiredClaims).find(
      ([name, allowed]) => ![claimAt(claims, name)].flat().some((value) => fits(value, allowed)),
    ) ?? []
  return name && `the token's "${name}" claim does not have a required value`
}

/**
 * Who a token speaks for, or why it is refused. Its signature and its times are checked apart from this.
 * `isOwnUrl` accepts further audiences: the addresses at which the token is being used.
 */
export function readToken(
  claims: Claims,
  issuers: readonly TrustedIssuer[],
  isOwnUrl: (audience: string) => boolean = () => false,
): Caller | TokenProblem {
  // Compared whole, since the proxy also takes a list of issuers if the signer's is among them.
  const trusted = issuers.find(({ issuer }) => issuer === claims.iss)
  if (!trusted) return { problem: 'the token is not from an issuer that is trusted here', invalid: true }
  const problem = audienceProblem(claims, trusted, isOwnUrl) ?? claimProblem(claims, trusted)
  return problem ? { problem, invalid: true } : callerFromClaims(claims, trusted)
}

const qualifiedKey = new RegExp(`^(service_account|(service_account|client)@${issuerNameForm}):`)

/** The keys of `agentClients` that would mean this caller. One issuer's client cannot be named so as to pass for another's. */
export function agentClientKeys(caller: Caller): string[] {
  const { type, client, issuer } = caller
  const own = type === 'service_account' ? [formatSubject(caller)] : []
  if (client === undefined) return own
  if (issuer) return [...own, `client@${issuer}:${client}`]
  return qualifiedKey.test(client) ? own : [...own, client]
}
