import { z } from 'zod'
import { boundedFetch } from './bounded-fetch.ts'

const discoveryDocument = z.object({
  issuer: z.string(),
  jwks_uri: z.url(),
  token_endpoint: z.string().optional().catch(undefined),
})

/** An issuer's OpenID discovery document. */
export async function discoverIssuer(issuer: string, get?: typeof fetch) {
  const url = `${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`
  const response = await boundedFetch(url, { signal: AbortSignal.timeout(5000) }, get)
  if (!response.ok) throw new Error(`${url} answered ${response.status}`)
  const document = discoveryDocument.parse(await response.json())
  if (document.issuer !== issuer) throw new Error(`${url} names another issuer, ${document.issuer}`)
  return document
}

export const discoverJwksUrl = async (issuer: string, get?: typeof fetch): Promise<string> =>
  (await discoverIssuer(issuer, get)).jwks_uri
