import type { ResolvedGateway } from '@toolplane/model'
import type { RouteServiceSettings } from '../settings.ts'

/** Why a subject at the API may be someone else at this gateway, with the remedy. */
export function identityMismatch(
  settings: RouteServiceSettings,
  { access }: ResolvedGateway,
): string | undefined {
  const { auth } = access
  if (auth.mode === 'none') return undefined
  if (auth.issuer !== settings.TOOLPLANE_API_ISSUER)
    return "the route's gateway has another issuer than the API; an administrator must give auth.issuer and TOOLPLANE_API_ISSUER the same value"
  if (auth.identityClaim !== settings.TOOLPLANE_API_IDENTITY_CLAIM)
    return "the route's gateway names people by another claim than the API; an administrator must give auth.identityClaim and TOOLPLANE_API_IDENTITY_CLAIM the same value"
  return undefined
}
