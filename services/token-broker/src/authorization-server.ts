import {
  exchangeAuthorization,
  IssuerMismatchError,
  type OAuthTokens,
  refreshAuthorization,
  selectClientAuthMethod,
} from '@modelcontextprotocol/client'
import { readToken } from '@toolplane/service-kit/credential-files'
import * as openid from 'openid-client'
import type { Account, Attempt, OAuthClient, Terms, Tokens } from './account.ts'
import type { Context } from './context.ts'
import { guardedFetch } from './guarded-fetch.ts'
import { errorCodeIn, Problem } from './problem.ts'

const longestHeadStartMs = 30_000

/** Runs one step with an authorization server. Of what that says in a failure, only OAuth's error code is kept. */
export async function asking<Answer>(
  issuer: string,
  step: string,
  ask: () => Promise<Answer>,
): Promise<Answer> {
  try {
    return await ask()
  } catch (thrown) {
    const error = thrown as Error & { code?: unknown; error?: unknown; status?: unknown }
    const own = [error, error.cause].find((one) => one instanceof Problem)
    if (own) throw own
    if (error instanceof IssuerMismatchError)
      throw new Problem('upstream', `${issuer} did not ${step}: the answer is in another issuer's name`)
    const code = errorCodeIn(error.code) ?? errorCodeIn(error.error)
    const why =
      code ?? (typeof error.status === 'number' ? `status ${error.status}` : 'its answer is unusable')
    throw new Problem('upstream', `${issuer} did not ${step} (${why})`, code)
  }
}

export async function withSecret({ settings }: Context, client: OAuthClient): Promise<OAuthClient> {
  if (!client.secretFile) return client
  const client_secret = await readToken(settings.TOOLPLANE_CREDENTIALS_DIR, client.secretFile).catch(
    (error) => {
      throw new Problem('set-up', `the token broker cannot read the client's secret: ${error.message}`)
    },
  )
  return { ...client, client_secret }
}

async function requestOf(context: Context, terms: Terms) {
  const rules = context.follower.world.gateway(terms.gateway).served ?? terms
  return {
    metadata: terms.server,
    clientInformation: await withSecret(context, terms.client),
    resource: terms.resource,
    fetchFn: guardedFetch(context.resolve, rules.allowedUpstreams),
  }
}

function tokensOf({ access_token, refresh_token, expires_in }: OAuthTokens, askedAt: number): Tokens {
  const lifeMs = expires_in && expires_in > 0 ? expires_in * 1000 : undefined
  const expiresAt = lifeMs && askedAt + lifeMs
  const refreshAt = lifeMs && askedAt + lifeMs - Math.min(lifeMs / 4, longestHeadStartMs)
  return { accessToken: access_token, refreshToken: refresh_token, expiresAt, refreshAt }
}

export const redeemCode = (context: Context, attempt: Attempt, answer: URLSearchParams): Promise<Tokens> =>
  asking(attempt.server.issuer, 'take the code', async () => {
    const askedAt = Date.now()
    const tokens = await exchangeAuthorization(attempt.server.issuer, {
      ...(await requestOf(context, attempt)),
      authorizationCode: answer.get('code') ?? '',
      iss: answer.get('iss') ?? undefined,
      codeVerifier: attempt.codeVerifier,
      redirectUri: attempt.redirectUri,
    })
    return tokensOf(tokens, askedAt)
  })

export const refreshTokens = (context: Context, account: Account, refreshToken: string): Promise<Tokens> =>
  asking(account.server.issuer, 'refresh the token', async () => {
    const askedAt = Date.now()
    const request = { ...(await requestOf(context, account)), refreshToken }
    return tokensOf(await refreshAuthorization(account.server.issuer, request), askedAt)
  })

/** GitHub and Slack have codes of their own for `invalid_grant`. */
const grantEnded = ['invalid_grant', 'bad_refresh_token', 'invalid_refresh_token']

/** An admin can mend their own client's secret, so its refusal ends no one's link. */
export const endsLink = ({ client }: Account, { code = '' }: Problem): boolean =>
  grantEnded.includes(code) || (code === 'invalid_client' && !!client.registered)

const authentications = {
  client_secret_basic: openid.ClientSecretBasic,
  client_secret_post: openid.ClientSecretPost,
  none: openid.None,
}

/** Says whether the server has a way to revoke. The MCP SDK has none, hence the second library. */
export const revokeTokens = (context: Context, account: Account): Promise<boolean> =>
  asking(account.server.issuer, 'revoke the token', async () => {
    const server = account.server as openid.ServerMetadata
    if (!server.revocation_endpoint) return false
    const { clientInformation: client, fetchFn } = await requestOf(context, account)
    const method = selectClientAuthMethod(client, server.token_endpoint_auth_methods_supported ?? [])
    const authentication = authentications[method](client.client_secret)
    const configuration = new openid.Configuration(server, client.client_id, undefined, authentication)
    configuration[openid.customFetch] = fetchFn
    // That fetch has its own rule, which lets loopback pass.
    openid.allowInsecureRequests(configuration)
    const revoke = (token: string, token_type_hint: string) =>
      openid.tokenRevocation(configuration, token, { token_type_hint })
    const { refreshToken, accessToken } = account.tokens
    if (refreshToken) await revoke(refreshToken, 'refresh_token')
    await revoke(accessToken, 'access_token').catch((error) => {
      // Many cannot revoke a JWT, and some refuse a token that has just ended with its refresh token.
      if (!(refreshToken ? error.status === 400 : error.error === 'unsupported_token_type')) throw error
    })
    return true
  })
