import type { TokenQuestion, TokenReading } from '@toolplane/api'
import { type Client, createClient } from '@toolplane/client'
import { decodeJwt } from 'jose/jwt/decode'
import type { Connection } from '../connection.ts'
import { hasStatus } from '../failure.ts'

/** How a token is read. Without the API, only what it says of itself is known. */
export interface TokenFindings extends Partial<TokenReading> {
  issuer?: string
  audiences?: string[]
  expiresAt?: string
  /** It is the API's, and no gateway's. */
  forApi?: true
}

type Place = Omit<TokenQuestion, 'claims'>

/** A token that was issued just now may be ahead of this machine. */
const clockSkewMs = 5000

const opaque = {
  problem: 'the token is not a signed JWT, so only its issuer can read it',
  remedy:
    "Auth0 gives such tokens unless the client names an audience or a resource. Google's access tokens are all so: use an ID token.",
}

function claimsOf(token: string) {
  try {
    return decodeJwt(token)
  } catch {
    return undefined
  }
}

const timeOf = (seconds: unknown): string | undefined =>
  (typeof seconds === 'number' && new Date(seconds * 1000).toJSON()) || undefined

/** The API is asked about the claims alone, so it never holds a gateway's token. */
async function askApi(client: Client, claims: TokenQuestion['claims'], place: Place): Promise<TokenFindings> {
  try {
    const { gateway, api } = await client.readToken(
      { claims, ...place },
      { signal: AbortSignal.timeout(5000) },
    )
    if (!api.problem && !place.route && !place.toolset) return { ...api, forApi: true }
    if (!api.problem && gateway?.problem)
      return { ...gateway, remedy: `It is a token for the API. ${gateway.remedy}` }
    if (!gateway) return { note: 'No gateway is served there, so none can read it.' }
    // The API's remedy would mislead where only the gateway knows the issuer.
    const isForNeither =
      gateway.problem && !place.route && !place.toolset && (api.subject || !gateway.subject)
    return isForNeither
      ? { ...gateway, note: `The API would refuse it too: ${api.problem}. ${api.remedy}` }
      : gateway
  } catch (error) {
    return { note: `The API did not say how it is read: ${(error as Error).message}` }
  }
}

export async function checkToken(
  connection: Connection | undefined,
  token: string,
  place: Place,
): Promise<TokenFindings> {
  const claims = claimsOf(token)
  if (!claims) return opaque
  const expiresAt = timeOf(claims.exp)
  const found = {
    issuer: typeof claims.iss === 'string' ? claims.iss : undefined,
    audiences: [claims.aud].flat().filter((one) => typeof one === 'string'),
    expiresAt,
    ...(connection
      ? await askApi(connection.client, claims, place)
      : { note: 'How it is read is known only with the API, and a name in place of --url.' }),
  }
  if (found.problem) return found
  if (!expiresAt || Date.parse(expiresAt) < Date.now()) {
    const problem = expiresAt ? `the token expired at ${expiresAt}` : 'the token has no expiry'
    return { ...found, problem, remedy: "Get a new one, and check this machine's clock." }
  }
  const startsAt = timeOf(claims.nbf)
  if (startsAt && Date.parse(startsAt) > Date.now() + clockSkewMs)
    return {
      ...found,
      problem: `the token is not valid before ${startsAt}`,
      remedy: "Check its issuer's clock.",
    }
  if (!connection || !found.forApi) return found
  // Only this checks its signature.
  const refusal = await createClient({ url: connection.url, token })
    .whoAmI()
    .then(
      () => undefined,
      (error: Error) => hasStatus(error, 401, 403) && { problem: error.message, remedy: 'Sign in again.' },
    )
  return { ...found, ...refusal }
}
