import { identityDifference, parseSubject, type ResolvedGateway } from '@toolplane/model'
import type { RouteServiceSettings } from '../settings.ts'

/** Why a subject at the API may be someone else at this gateway, with the remedy. */
export function identityMismatch(
  settings: RouteServiceSettings,
  { access: { auth } }: ResolvedGateway,
  subject: string,
): string | undefined {
  if (auth.mode === 'none') return undefined
  const { TOOLPLANE_API_ISSUER: issuer, TOOLPLANE_API_IDENTITY_CLAIM: identityClaim } = settings
  if (!issuer || parseSubject(subject)?.issuer) return `the API no longer trusts the issuer of ${subject}`
  return identityDifference(auth, { issuer, identityClaim, groupsClaim: '', audiences: [] })
}
