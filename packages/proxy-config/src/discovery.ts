import type { GatewayAccess } from '@toolplane/model'
import { expressions, toLiteral } from './expressions.ts'

/** The expressions that tell a client where to sign in and what to ask for, with the literals that they read. */
export function discoveryFor({ auth, publicUrl, signIn }: GatewayAccess) {
  if (auth.mode === 'none' || !publicUrl) return undefined
  const scope = signIn?.scopes?.join(' ')
  return {
    literals: {
      publicUrl: toLiteral(publicUrl),
      issuer: toLiteral(auth.issuer),
      ...(scope && { scope: toLiteral(scope) }),
    },
    challenge: scope ? expressions.scopedChallenge : expressions.challenge,
    document: scope ? expressions.scopedResourceMetadata : expressions.resourceMetadata,
  }
}
