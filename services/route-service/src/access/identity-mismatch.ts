import { identityDifference, parseSubject, type ResolvedGateway } from '@toolplane/model'
import { apiIssuersOf } from '../http/api-issuers.ts'
import type { RouteServiceSettings } from '../settings.ts'

/** Why a subject at the API may be someone else at this gateway, with the remedy. */
export function identityMismatch(
  settings: RouteServiceSettings,
  { access: { auth } }: ResolvedGateway,
  subject: string,
): string | undefined {
  if (auth.mode === 'none') return undefined
  const issuer = apiIssuersOf(settings).find(({ name }) => name === parseSubject(subject)?.issuer)
  return issuer ? identityDifference(auth, issuer) : `the API no longer trusts the issuer of ${subject}`
}
