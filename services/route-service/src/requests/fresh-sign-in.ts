import { consoleNoncePrefix, limits, type TrustedIssuer } from '@toolplane/model'
import { type JWTPayload, jwtVerify } from 'jose'
import type { Principal } from '../http/authenticate.ts'
import { issuerKeys } from '../http/issuer-keys.ts'
import type { RouteServiceSettings } from '../settings.ts'

/** Entra gives each audience a `sub` of its own, and Okta's access tokens have the ID token's as `uid`. */
const isSamePerson = (id: JWTPayload, access: JWTPayload): boolean =>
  id.sub === access.sub || id.sub === access.uid || (id.oid !== undefined && id.oid === access.oid)

function ageProblem({ auth_time }: JWTPayload, token: string): string | undefined {
  if (typeof auth_time !== 'number')
    return `${token} does not say when you signed in, so sign in again, or have the identity provider add auth_time`
  return Math.abs(Date.now() / 1000 - auth_time) > limits.freshSignInSeconds ? 'sign in again' : undefined
}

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

  return async ({ issuer, claims = {} }: Principal, idToken?: string): Promise<string | undefined> => {
    // The console signs people in at the main issuer only.
    if (!audience || !issuer || issuer.name) return ageProblem(claims, 'this token')
    if (!idToken) return 'only a sign-in to the console counts, since a program can use a saved login'
    const id = await verified(idToken, issuer).catch(() => undefined)
    return id && String(id.nonce).startsWith(consoleNoncePrefix) && isSamePerson(id, claims)
      ? ageProblem(id, 'the ID token')
      : 'sign in to the console again'
  }
}
