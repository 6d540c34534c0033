import { keySourceOf } from '@toolplane/identity/issuer-fetch'
import { limits, type TrustedIssuer } from '@toolplane/model'
import getStream from 'get-stream'
import { createRemoteJWKSet, customFetch, type JWTVerifyGetKey } from 'jose'
import type { RouteServiceSettings } from '../settings.ts'

/** No issuer may fill the memory that all callers share. */
const bounded =
  (get: typeof fetch): typeof fetch =>
  async (url, init) => {
    const { body, status } = await get(url, init)
    return new Response(body && (await getStream(body, { maxBuffer: limits.issuerAnswerBytes })), { status })
  }

/** Gives the signing keys of one of the API's issuers. */
export function issuerKeys(settings: RouteServiceSettings) {
  const keySets = new Map<TrustedIssuer, JWTVerifyGetKey>()
  return async (issuer: TrustedIssuer): Promise<JWTVerifyGetKey> => {
    const known = keySets.get(issuer)
    if (known) return known
    const { url, get } = await keySourceOf(issuer, settings)
    const keys = createRemoteJWKSet(new URL(url), { cooldownDuration: 2000, [customFetch]: bounded(get) })
    keySets.set(issuer, keys)
    return keys
  }
}
