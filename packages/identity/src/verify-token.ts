import { tokenLeewaySeconds } from '@toolplane/gateway-protocol'
import {
  createLocalJWKSet,
  decodeProtectedHeader,
  errors,
  type JSONWebKeySet,
  type JWTPayload,
  jwtVerify,
} from 'jose'

export const bearerOf = (authorization = ''): string | undefined => /^bearer (.*)$/i.exec(authorization)?.[1]

export interface Provider {
  issuer: string
  /** Absent: any audience will do, and so will none. */
  audiences?: string[]
  requiredClaims: string[]
  jwks: JSONWebKeySet
}

/** Checks a token as agentgateway does: by the first provider that has its key id. It rejects with one of jose's errors. */
export function tokenVerifier(providers: Provider[]): (token: string) => Promise<JWTPayload> {
  const byKeyId = new Map(
    providers.toReversed().flatMap(({ issuer, audiences, requiredClaims, jwks }) => {
      const keySet = createLocalJWKSet(jwks)
      const options = { issuer, audience: audiences, requiredClaims, clockTolerance: tokenLeewaySeconds }
      return jwks.keys.map(({ kid }) => [kid, (token: string) => jwtVerify(token, keySet, options)] as const)
    }),
  )
  return async (token) => {
    const { kid } = decodeProtectedHeader(token)
    const verify = kid && byKeyId.get(kid)
    if (!verify) throw new errors.JWKSNoMatchingKey()
    return (await verify(token)).payload
  }
}
