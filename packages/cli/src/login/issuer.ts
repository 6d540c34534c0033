import { apiTokenOf } from '@toolplane/client/console-config'
import * as oidc from 'openid-client'
import { Failure } from '../failure.ts'
import { awaitRedirect } from './await-redirect.ts'
import type { Login, Provider } from './saved-login.ts'

const renewEarlySeconds = 30

/** Over plain HTTP anyone on the way could read the tokens, or name an issuer of their own. */
export function requireSecure(what: string, url: string): void {
  const { protocol, hostname } = URL.parse(url) ?? {}
  const isLoopback = /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname ?? '')
  if (protocol !== 'https:' && !(protocol === 'http:' && isLoopback)) {
    throw new Failure(`${what} must be an https:// URL, or http:// on this machine`)
  }
}

const isOAuthError = (error: unknown) =>
  error instanceof oidc.ResponseBodyError || error instanceof oidc.AuthorizationResponseError

function causeOf(error: Error): string {
  if (isOAuthError(error)) return error.error_description ?? error.error
  if (error.cause instanceof Response) return `it answered ${error.cause.status}`
  return error.cause instanceof Error ? error.cause.message : error.message
}

const answered = (error: unknown, ...codes: string[]) => isOAuthError(error) && codes.includes(error.error)

const failing = (step: string) => (error: Error) => {
  throw new Failure(`${step}: ${causeOf(error)}`)
}

async function discover({ issuer, clientId, tokenEndpoint }: Provider): Promise<oidc.Configuration> {
  requireSecure('the issuer', issuer)
  const url = new URL(issuer)
  const execute = url.protocol === 'http:' ? [oidc.allowInsecureRequests] : []
  const config = await oidc
    .discovery(url, clientId, undefined, oidc.None(), { execute })
    .catch(failing(`cannot use the issuer ${issuer}`))
  if (!tokenEndpoint) return config
  const server = { ...(config.serverMetadata() as oidc.ServerMetadata), token_endpoint: tokenEndpoint }
  const relayed = new oidc.Configuration(server, clientId, undefined, oidc.None())
  if (tokenEndpoint.startsWith('http:')) oidc.allowInsecureRequests(relayed)
  return relayed
}

function notCompleted(error: Error): never {
  // The second is Entra's word.
  if (answered(error, 'access_denied', 'authorization_declined'))
    throw new Failure(`the sign-in was declined: ${causeOf(error)}`, 'denied')
  return failing('the sign-in was not completed')(error)
}

async function pkce() {
  const verifier = oidc.randomPKCECodeVerifier()
  const code_challenge = await oidc.calculatePKCECodeChallenge(verifier)
  return { verifier, challenge: { code_challenge, code_challenge_method: 'S256' } }
}

function withTokens(before: Provider & Partial<Login>, tokens: oidc.TokenEndpointResponse): Login {
  const { refresh_token: refreshToken = before.refreshToken, expires_in } = tokens
  const usableSeconds = expires_in && Math.max(expires_in - renewEarlySeconds, expires_in / 2)
  const renewAt = usableSeconds === undefined ? undefined : Date.now() + usableSeconds * 1000
  return { ...before, accessToken: apiTokenOf(before, tokens), refreshToken, renewAt }
}

/** RFC 8628. It returns once the person has answered in a browser, or with why the issuer has no such flow for this client. */
export async function signInByDevice(
  provider: Provider,
  parameters: Record<string, string>,
  prompt: (page: string, code: string) => void,
): Promise<Login | { unavailable: string }> {
  const config = await discover(provider)
  if (!config.serverMetadata().device_authorization_endpoint) return { unavailable: 'the issuer has none' }
  // A client that the console shares is likely to require PKCE, and Keycloak then does in this flow too.
  const { verifier, challenge } = await pkce()
  const device = await oidc
    .initiateDeviceAuthorization(config, { ...parameters, ...challenge })
    .catch((error) => {
      if (answered(error, 'invalid_scope', 'invalid_target')) failing('the issuer refused the sign-in')(error)
      return causeOf(error)
    })
  if (typeof device === 'string') return { unavailable: device }
  prompt(device.verification_uri_complete ?? device.verification_uri, device.user_code)
  const tokens = await oidc
    .pollDeviceAuthorizationGrant(config, device, { code_verifier: verifier })
    .catch(notCompleted)
  return withTokens(provider, tokens)
}

/** RFC 8252: the authorization code flow, with a browser on this machine. */
export async function signInByBrowser(
  provider: Provider,
  parameters: Record<string, string>,
  port: number,
  prompt: (page: string, redirect: string) => void,
): Promise<Login> {
  const config = await discover(provider)
  const { verifier, challenge } = await pkce()
  const state = oidc.randomState()
  const answer = await awaitRedirect(port, state, (redirect_uri) =>
    prompt(
      oidc.buildAuthorizationUrl(config, { ...parameters, ...challenge, state, redirect_uri }).href,
      redirect_uri,
    ),
  )
  const tokens = await oidc
    .authorizationCodeGrant(config, answer, { pkceCodeVerifier: verifier, expectedState: state })
    .catch(notCompleted)
  return withTokens(provider, tokens)
}

export async function renew(login: Login): Promise<Login> {
  const ended = new Failure('your sign-in has ended; run `toolplane login`', 'denied')
  if (!login.refreshToken) throw ended
  const tokens = await oidc.refreshTokenGrant(await discover(login), login.refreshToken).catch((error) => {
    if (answered(error, 'invalid_grant')) throw ended
    return failing('cannot renew your sign-in')(error)
  })
  return withTokens(login, tokens)
}

/** Says whether the issuer revokes tokens at all. Entra does not. */
export async function revoke(login: Login): Promise<boolean> {
  const config = await discover(login)
  if (!config.serverMetadata().revocation_endpoint) return false
  await oidc
    .tokenRevocation(config, login.refreshToken ?? login.accessToken)
    .catch(failing('the issuer did not revoke it'))
  return true
}
