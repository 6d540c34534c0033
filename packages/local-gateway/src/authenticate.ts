import { readFile } from 'node:fs/promises'
import { bearerOf, tokenVerifier } from '@toolplane/identity/verify-token'
import { type ProxyJwtAuth, providersOf } from '@toolplane/proxy-config'
import { errors, type JWTPayload } from 'jose'
import { Refusal } from './refusal.ts'

/** Gives the verified claims, or nothing for a request that may pass without a token. */
export type Authenticate = (authorization: string | undefined) => Promise<JWTPayload | undefined>

const claimErrors: Record<string, string> = {
  exp: 'ExpiredSignature',
  aud: 'InvalidAudience',
  iss: 'InvalidIssuer',
}

const failure = (cause: string) => new Refusal(401, `authentication failure: ${cause}`)

export async function authenticator(auth: ProxyJwtAuth): Promise<Authenticate> {
  const providers = providersOf(auth).map(async ({ issuer, audiences, jwks, jwtValidationOptions }) => ({
    issuer,
    audiences,
    ...jwtValidationOptions,
    jwks: JSON.parse(await readFile(jwks.file, 'utf8')),
  }))
  const verify = tokenVerifier(await Promise.all(providers))
  return async (authorization) => {
    const token = bearerOf(authorization)
    if (token === undefined && auth.mode === 'optional') return undefined
    if (token === undefined) throw failure('no bearer token found')
    try {
      return await verify(token)
    } catch (error) {
      if (error instanceof errors.JWKSNoMatchingKey) throw failure('the token names no known key')
      const { claim = '' } = error as { claim?: string }
      throw failure(`the token is invalid or malformed: Error(${claimErrors[claim] ?? 'InvalidToken'})`)
    }
  }
}
