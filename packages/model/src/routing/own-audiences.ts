import { limits } from '../limits.ts'
import { clientOf } from '../program-tokens.ts'
import { gatewayDefaultsRef } from '../resources/stored.ts'
import type { ObjectIndex } from '../state/object-index.ts'

export const defaultApiAudience = 'toolplane-api'

/** The audiences of tokens that work at Toolplane itself, and which no upstream may therefore be given. */
export interface OwnAudiences {
  names: string[]
  /** Gateways' public URLs. Each address under one is an audience too. */
  origins: string[]
  /** The clients whose tokens a gateway takes with no audience. */
  clients: string[]
}

const sorted = (texts: string[]) => [...new Set(texts)].sort()

/** Read from the policies as written, so a gateway that is not served for the moment still counts. */
export function ownAudiencesOf(objects: ObjectIndex): OwnAudiences {
  const defaults = objects.get('GatewayDefaults', gatewayDefaultsRef.name)?.spec
  const policies = [defaults, ...objects.all('GatewayPolicy').map(({ spec }) => spec)]
  const issuers = policies.flatMap((policy) =>
    policy?.auth ? [policy.auth, ...(policy.auth.issuers ?? [])] : [],
  )
  return {
    clients: sorted(issuers.flatMap(({ clientIds }) => clientIds ?? [])),
    names: sorted([
      ...(defaults?.apiAudiences ?? [defaultApiAudience]),
      ...issuers.flatMap(({ audiences }) => audiences ?? []),
    ]),
    origins: sorted(
      policies.flatMap((policy) => (policy?.publicUrl ? new URL(policy.publicUrl).origin : [])),
    ),
  }
}

/** Entra knows an application both as ID and as api://ID, and in any case. */
const plain = (audience: string): string => audience.toLowerCase().replace(/^api:\/\/|\/$/g, '')

export const isOwnAudience = ({ names, origins }: OwnAudiences, audience: string): boolean =>
  names.some((name) => plain(name) === plain(audience)) ||
  (URL.canParse(audience) && origins.includes(new URL(audience).origin))

/** Entra takes the audience from a scope, as in api://ID/.default. */
export const isOwnScope = (own: OwnAudiences, scope: string): boolean =>
  scope.includes('/') && isOwnAudience(own, scope.slice(0, scope.lastIndexOf('/')))

/** The claims of a token that is a JWT, unverified. */
export function statedClaims(token: string): Record<string, unknown> | undefined {
  try {
    const claims = JSON.parse(Buffer.from(token.split('.')[1] ?? '', 'base64url').toString())
    return typeof claims === 'object' && claims ? claims : undefined
  } catch {
    return undefined
  }
}

/** Only a JWT can have one, since nothing else works at Toolplane. */
function hasOwnAudience(own: OwnAudiences, token: string): boolean {
  const claims = statedClaims(token) ?? {}
  return (
    own.clients.includes(clientOf(claims) ?? '') ||
    [claims.aud].flat().some((one) => typeof one === 'string' && isOwnAudience(own, one))
  )
}

/** Why a token must not go to an upstream, if it must not. */
export function upstreamTokenFault(own: OwnAudiences | undefined, token: string): string | undefined {
  if (token.length > limits.tokenBytes || !/^[!-~]+$/.test(token)) return 'does not fit in a header'
  return !own || hasOwnAudience(own, token) ? 'would work at Toolplane itself' : undefined
}
