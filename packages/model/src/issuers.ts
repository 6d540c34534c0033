import { type ClaimNames, defaultClaimNames } from './caller.ts'
import type { FurtherIssuer } from './resources/issuers.ts'
import type { GatewayAuth } from './routing/route-table.ts'
import { maskUrl } from './routing/url-secrets.ts'

/** An issuer whose tokens a gateway or the API takes. The main one has no name. */
export type TrustedIssuer = Omit<FurtherIssuer, 'name' | keyof ClaimNames> &
  ClaimNames & { name?: string; audiences: string[] }

export const withIssuerDefaults = (given: FurtherIssuer): TrustedIssuer => ({
  ...defaultClaimNames,
  audiences: [],
  ...given,
})

/** The main one first. */
export function issuersOf(auth: GatewayAuth | undefined): TrustedIssuer[] {
  if (!auth || auth.mode === 'none') return []
  const { mode, issuers = [], ...main } = auth
  return [main, ...issuers.map(withIssuerDefaults)]
}

type Named = Pick<TrustedIssuer, 'name' | 'issuer'>

/** Grants and Blocks hold across the installation, so a name must mean one issuer, and an issuer have one name. */
export function nameClash({ name, issuer }: Named, others: readonly Named[]): string | undefined {
  const other = name && others.find((one) => one.name && (one.name === name) !== (one.issuer === issuer))
  if (!other) return undefined
  return other.name === name
    ? `the name ${name} already means issuer ${maskUrl(other.issuer)}`
    : `issuer ${maskUrl(issuer)} already has the name ${other.name}`
}

/** Why a gateway's further issuers cannot stand beside its main one and the installation's. */
export function issuerConflict(auth: GatewayAuth, defaults: readonly Named[] = []): string | undefined {
  if (auth.mode === 'none') return undefined
  const twin = auth.issuers?.find(({ issuer }) => issuer === auth.issuer)
  if (twin) return `auth.issuers lists the main issuer again, as ${twin.name}`
  return auth.issuers?.map((one) => nameClash(one, defaults)).find(Boolean)
}

const entraIssuer = /^https:\/\/(sts\.windows\.net|login\.microsoftonline\.(com|us)|[^/]+\.ciamlogin\.com)\//

/** Each of Okta's authorization servers has one audience, so the API and a gateway are two issuers of the same people. */
const directoryOf = (issuer: string): string =>
  issuer.replace(/^(https?:\/\/[^/]+\/oauth2)\/(aus\w+|default)$/, '$1')

/** Why a gateway would not give the people of one of the API's issuers the subjects that the API gives them. */
export function identityDifference(auth: GatewayAuth | undefined, api: TrustedIssuer): string | undefined {
  const { issuer, identityClaim } = issuersOf(auth).find(({ name }) => name === api.name) ?? {}
  if (!issuer || directoryOf(issuer) !== directoryOf(api.issuer))
    return `the gateway does not trust ${maskUrl(api.issuer)} as ${api.name ? `issuer ${api.name}` : 'its main issuer'}, as the API does; give both the same issuer`
  if (identityClaim !== api.identityClaim)
    return `the gateway knows people by the claim ${identityClaim}, and the API by ${api.identityClaim}; give both the same identity claim`
  return identityClaim === 'sub' && entraIssuer.test(issuer)
    ? 'Entra gives each application another sub; make oid the identity claim of both the gateway and the API'
    : undefined
}
