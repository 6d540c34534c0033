import { consoleNoncePrefix, limits, type TrustedIssuer } from '@toolplane/model'
import { type JWTPayload, jwtVerify } from 'jose'
import type { Principal } from '../http/authenticate.ts'
import { issuerKeys } from '../http/issuer-keys.ts'
import { ApiProblem } from '../http/problems.ts'
import type { RouteServiceSettings } from '../settings.ts'

/** Entra gives each audience a `sub` of its own, and Okta's access tokens have the ID token's as `uid`. */
const isSamePerson = (id: JWTPayload, access: JWTPayload): boolean =>
  id.sub === access.sub || id.sub === access.uid || (id.oid !== undefined && id.oid === access.oid)

function ageProblem({ auth_time }: JWTPayload): string | undefined {
  if (typeof auth_time !== 'number')
    return 'the ID token does not say when you signed in, so sign in again, or have the identity provider add auth_time'
  return Math.abs(Date.now() / 1000 - auth_time) > limits.freshSignInSeconds ? 'sign in again' : undefined
}

/** Without a client the console is given an API token, which may be the command's. */
export const consoleSignsIn = (settings: RouteServiceSettings): boolean =>
  !!settings.TOOLPLANE_API_ISSUER && !!settings.TOOLPLANE_CONSOLE_CLIENT_ID

const needed = `breaking the glass takes a sign-in to the console within the last ${limits.freshSignInSeconds / 60} minutes`

/**
 * Gives why a request does not show that its sender has just signed in. The command's saved login has the console's
 * client, and may share its session and so its `auth_time`. Only the nonce of an ID token tells the two apart.
 */
export function signInChecker(settings: RouteServiceSettings) {
  const { TOOLPLANE_CONSOLE_CLIENT_ID: audience } = settings
  const keysOf = issuerKeys(settings)

  async function verified(idToken: string, issuer: TrustedIssuer): Promise<JWTPayload> {
    // Its age is judged by the sign-in, which an ID token with a short life need not outlast.
    const options = { issuer: issuer.issuer, audience, clockTolerance: limits.freshSignInSeconds }
    return (await jwtVerify(idToken, await keysOf(issuer), { ...options, requiredClaims: ['sub'] })).payload
  }

  async function tokenProblem(issuer: TrustedIssuer, claims: JWTPayload, idToken?: string) {
    if (!idToken) return 'a saved login does not count, since a program can use it'
    const id = await verified(idToken, issuer).catch(() => undefined)
    return id && String(id.nonce).startsWith(consoleNoncePrefix) && isSamePerson(id, claims)
      ? ageProblem(id)
      : 'sign in to the console again'
  }

  return async ({ issuer, claims = {} }: Principal, idToken?: string): Promise<ApiProblem | undefined> => {
    if (!consoleSignsIn(settings)) {
      const remedy = 'have an administrator set TOOLPLANE_CONSOLE_CLIENT_ID'
      return new ApiProblem(
        409,
        'not-configured',
        `${needed}, but the console has no OAuth client; ${remedy}`,
      )
    }
    if (!issuer || issuer.name) {
      const remedy = 'have an administrator give you a RequestPolicy with approvers'
      return new ApiProblem(
        403,
        'forbidden',
        `${needed}, but only the main issuer's people sign in there; ${remedy}`,
      )
    }
    const problem = await tokenProblem(issuer, claims, idToken)
    return problem ? new ApiProblem(403, 'fresh-sign-in-needed', `${needed}; ${problem}`) : undefined
  }
}
