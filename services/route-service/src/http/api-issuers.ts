import { type FurtherIssuer, nameClash, type TrustedIssuer, withIssuerDefaults } from '@toolplane/model'

interface IssuerSettings {
  TOOLPLANE_API_ISSUER?: string
  TOOLPLANE_API_AUDIENCE: string
  TOOLPLANE_API_CLIENT_IDS?: string[]
  TOOLPLANE_API_REQUIRED_CLAIMS?: TrustedIssuer['requiredClaims']
  TOOLPLANE_API_JWKS_URL?: string
  TOOLPLANE_API_IDENTITY_CLAIM: string
  TOOLPLANE_API_GROUPS_CLAIM: string
  TOOLPLANE_API_ISSUERS: FurtherIssuer[]
}

/** The issuers of API tokens. The main one, if there is one, is first. */
export function apiIssuersOf(settings: IssuerSettings): TrustedIssuer[] {
  const further = settings.TOOLPLANE_API_ISSUERS.map(withIssuerDefaults)
  if (!settings.TOOLPLANE_API_ISSUER) return further
  const main = {
    issuer: settings.TOOLPLANE_API_ISSUER,
    audiences: [settings.TOOLPLANE_API_AUDIENCE],
    clientIds: settings.TOOLPLANE_API_CLIENT_IDS,
    requiredClaims: settings.TOOLPLANE_API_REQUIRED_CLAIMS,
    jwksUrl: settings.TOOLPLANE_API_JWKS_URL,
    identityClaim: settings.TOOLPLANE_API_IDENTITY_CLAIM,
    groupsClaim: settings.TOOLPLANE_API_GROUPS_CLAIM,
  }
  return [main, ...further]
}

export const apiAudiencesOf = (settings: IssuerSettings): string[] => [
  ...new Set([
    settings.TOOLPLANE_API_AUDIENCE,
    ...apiIssuersOf(settings).flatMap(({ audiences }) => audiences),
  ]),
]

/** Why the API's further issuers cannot stand beside its main one and those of the gateways' defaults. */
export const apiIssuerConflict = (
  settings: IssuerSettings,
  defaults: FurtherIssuer[] = [],
): string | undefined =>
  settings.TOOLPLANE_API_ISSUERS.map((one) =>
    one.issuer === settings.TOOLPLANE_API_ISSUER
      ? `${one.name} is the main issuer again`
      : nameClash(one, defaults),
  ).find(Boolean)
