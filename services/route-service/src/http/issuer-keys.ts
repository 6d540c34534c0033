import { keySourceOf } from '@toolplane/identity/issuer-fetch'
import type { TrustedIssuer } from '@toolplane/model'
import { boundedFetch } from '@toolplane/service-kit'
import { createRemoteJWKSet, customFetch, type JWTVerifyGetKey } from 'jose'
import type { RouteServiceSettings } from '../settings.ts'

/** Gives the signing keys of one of the API's issuers. */
export function issuerKeys(settings: RouteServiceSettings) {
  const keySets = new Map<TrustedIssuer, JWTVerifyGetKey>()
  return async (issuer: TrustedIssuer): Promise<JWTVerifyGetKey> => {
    const known = keySets.get(issuer)
    if (known) return known
    const { url, get } = await keySourceOf(issuer, settings)
    const keys = createRemoteJWKSet(new URL(url), {
      cooldownDuration: 2000,
      [customFetch]: (address, init) => boundedFetch(address, init, get),
    })
    keySets.set(issuer, keys)
    return keys
  }
}
