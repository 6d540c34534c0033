import { tokenLeewaySeconds } from '@toolplane/gateway-protocol'
import { createLocalJWKSet, errors, type JSONWebKeySet, type JWTPayload, jwtVerify } from 'jose'

export const bearerOf = (authorization = ''): string | undefined => /^bearer (.*)$/i.exec(authorization)?.[1]

/** Checks a token as agentgateway does. It rejects with one of jose's errors. */
export function tokenVerifier(
  { issuer, audiences }: { issuer: string; audiences: string[] },
  requiredClaims: string[],
  jwks: JSONWebKeySet,
): (token: string) => Promise<JWTPayload> {
  const keySet = createLocalJWKSet(jwks)
  const keyById = (...[header, token]: Parameters<typeof keySet>) =>
    header?.kid ? keySet(header, token) : Promise.reject(new errors.JWKSNoMatchingKey())
  const options = { issuer, audience: audiences, requiredClaims, clockTolerance: tokenLeewaySeconds }
  return async (token) => (await jwtVerify(token, keyById, options)).payload
}
