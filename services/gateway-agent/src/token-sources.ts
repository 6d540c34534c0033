import { keyOf, limits, type RouteConfig, statedClaims } from '@toolplane/model'
import { accessTokenType } from '@toolplane/proxy-config'
import { boundedFetch, discoverIssuer } from '@toolplane/service-kit'
import { readToken, Unusable } from '@toolplane/service-kit/credential-files'
import { LRUCache } from 'lru-cache'
import * as oauth from 'openid-client'

/** Its message is for the caller, so it quotes nothing of an answer but an error's code. */
export class NoToken extends Error {}

export interface Granted {
  token: string
  seconds?: number
}

export interface Broker {
  url: string
  gateway: string
  secret: string
}

const tokenExchange = 'urn:ietf:params:oauth:grant-type:token-exchange'
const jwtBearer = 'urn:ietf:params:oauth:grant-type:jwt-bearer'

const exchangeOf = (subjectToken: string) => ({
  subject_token: subjectToken,
  subject_token_type: accessTokenType,
  requested_token_type: accessTokenType,
})

async function grant(
  [tokenUrl, clientId, authentication]: [string, string, oauth.ClientAuth],
  type: string,
  parameters: Record<string, string>,
): Promise<Granted> {
  const server = { issuer: new URL(tokenUrl).origin, token_endpoint: tokenUrl }
  const client = new oauth.Configuration(server, clientId, undefined, authentication)
  // Whether plain HTTP will do is the admin's choice, as it is for the issuer's keys.
  oauth.allowInsecureRequests(client)
  client.timeout = limits.tokenRequestSeconds
  client[oauth.customFetch] = async (url, options) => withoutIdToken(await boundedFetch(url, options))
  const answer = await oauth.genericGrantRequest(client, type, parameters)
  if (answer.token_type !== 'bearer') throw new NoToken('The token is not a bearer token.')
  return { token: answer.access_token, seconds: answer.expires_in }
}

/** Some issuers add one unasked. It is of no use here, and the library would fail the grant over its issuer. */
async function withoutIdToken(answer: Response): Promise<Response> {
  return answer.ok ? Response.json({ ...((await answer.json()) as object), id_token: undefined }) : answer
}

function failureOf(who: string, error: unknown): NoToken {
  if (error instanceof NoToken) return error
  if (error instanceof Unusable) return new NoToken("The gateway cannot read its client's secret.")
  const refused =
    error instanceof oauth.ResponseBodyError || error instanceof oauth.WWWAuthenticateChallengeError
  if (!refused) return new NoToken(`${who} did not answer with a token.`, { cause: error })
  const code = 'error' in error && /^[a-z_]{1,40}$/.test(error.error) ? error.error : `HTTP ${error.status}`
  return new NoToken(`${who} refused to give a token (${code}).`)
}

/** Gets the token for a route's upstream: from the gateway's issuer, or from the token broker. */
export function tokenSources(credentialsDirectory: string, broker?: Broker) {
  const tokenUrls = new LRUCache<string, string>({
    max: 1,
    ttl: 10 * 60_000,
    ignoreFetchAbort: true,
    async fetchMethod(issuer) {
      const { token_endpoint: url } = await discoverIssuer(issuer)
      if (url) return url
      throw new NoToken('The issuer names no token endpoint, so the gateway needs tokenExchange.tokenUrl.')
    },
  })

  async function fromIssuer(
    { grant: type, audience, scopes, tokenUrl, client }: NonNullable<RouteConfig['exchange']>,
    issuer: string,
    subjectToken: string,
  ): Promise<Granted> {
    // A further issuer's token is not the main one's to see.
    if (statedClaims(subjectToken)?.iss !== issuer)
      throw new NoToken("Only tokens of the gateway's main issuer can be exchanged.")
    const secret = await readToken(credentialsDirectory, client.secretFile)
    const url = tokenUrl ?? (await tokenUrls.forceFetch(issuer))
    const scope = scopes && { scope: scopes.join(' ') }
    const granted = await (type === 'on-behalf-of'
      ? grant([url, client.id, oauth.ClientSecretPost(secret)], jwtBearer, {
          assertion: subjectToken,
          requested_token_use: 'on_behalf_of',
          ...scope,
        })
      : grant([url, client.id, oauth.ClientSecretBasic(secret)], tokenExchange, {
          ...exchangeOf(subjectToken),
          audience,
          ...scope,
        }))
    const claims = statedClaims(granted.token)
    if (claims && [claims.aud ?? []].flat().length === 0)
      throw new NoToken('The issuer gave a token with no audience, which other servers might accept.')
    return granted
  }

  async function fromBroker(route: RouteConfig, subjectToken: string): Promise<Granted> {
    if (!broker) throw new NoToken('The gateway has no token broker.')
    return grant(
      [`${broker.url}/token`, broker.gateway, oauth.ClientSecretBasic(broker.secret)],
      tokenExchange,
      {
        ...exchangeOf(subjectToken),
        audience: keyOf(route),
        fingerprint: route.fingerprint,
      },
    )
  }

  return (route: RouteConfig, issuer: string, subjectToken: string): Promise<Granted> =>
    (route.exchange
      ? fromIssuer(route.exchange, issuer, subjectToken)
      : fromBroker(route, subjectToken)
    ).catch((error) => Promise.reject(failureOf(route.exchange ? 'The issuer' : 'The token broker', error)))
}

export type TokenSource = ReturnType<typeof tokenSources>
