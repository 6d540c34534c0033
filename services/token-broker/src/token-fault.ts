import { hasOwnAudience, limits, type ResolvedRoute } from '@toolplane/model'

/** Why a token must not go to an upstream, if it must not. */
export function tokenFault({ gateway: { ownAudiences } }: ResolvedRoute, token: string): string | undefined {
  if (token.length > limits.tokenBytes || !/^[!-~]+$/.test(token)) return 'does not fit in a header'
  return !ownAudiences || hasOwnAudience(ownAudiences, token) ? 'would work at Toolplane itself' : undefined
}
