import { limits } from '@toolplane/model'
import getStream from 'get-stream'
import { z } from 'zod'

const discoveryDocument = z.object({
  issuer: z.string(),
  jwks_uri: z.url(),
  token_endpoint: z.string().optional().catch(undefined),
})

/** An issuer's OpenID discovery document. */
export async function discoverIssuer(issuer: string, get: typeof fetch = fetch) {
  const url = `${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`
  const response = await get(url, { signal: AbortSignal.timeout(5000) })
  if (!response.ok) throw new Error(`${url} answered ${response.status}`)
  const document = discoveryDocument.parse(
    JSON.parse(
      await getStream(response.body ?? new ReadableStream(), { maxBuffer: limits.issuerAnswerBytes }),
    ),
  )
  if (document.issuer !== issuer) throw new Error(`${url} names another issuer, ${document.issuer}`)
  return document
}

export const discoverJwksUrl = async (issuer: string, get?: typeof fetch): Promise<string> =>
  (await discoverIssuer(issuer, get)).jwks_uri
