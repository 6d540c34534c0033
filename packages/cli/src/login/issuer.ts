import * as oidc from 'openid-client'
import { Failure } from '../failure.ts'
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

function causeOf(error: Error): string {
  if (error instanceof oidc.ResponseBodyError) return error.error_description ?? error.error
  if (error.cause instanceof Response) return `it answered ${error.cause.status}`
  return error.cause instanceof Error ? error.cause.message : error.message
}

const answered = (error: unknown, code: string) =>
  error instanceof oidc.ResponseBodyError && error.error === code

const failing = (step: string) => (error: Error) => {
  throw new Failure(`${step}: ${causeOf(error)}`)
}

function discover({ issuer, clientId }: Provider): Promise<oidc.Configuration> {
  requireSecure('the issuer', issuer)
  const url = new URL(issuer)
  const execute = url.protocol === 'http:' ? [oidc.allowInsecureRequests] : []
  return oidc
    .discovery(url, clientId, undefined, oidc.None(), { execute })
    .catch(failing(`cannot use the issuer ${issuer}`))
}

function withTokens(before: Provider & Partial<Login>, tokens: oidc.TokenEndpointResponse): Login {
  const { access_token: accessToken, refresh_token: refreshToken = before.refreshToken, expires_in } = tokens
  const usableSeconds = expires_in && Math.max(expires_in - renewEarlySeconds, expires_in / 2)
  const renewAt = usableSeconds === undefined ? undefined : Date.now() + usableSeconds * 1000
  return { issuer: before.issuer, clientId: before.clientId, accessToken, refreshToken, renewAt }
}

/** RFC 8628. It returns once the person has answered in a browser. */
export async function signInByDevice(
  provider: Provider,
  parameters: Record<string, string>,
  prompt: (page: string, code: string) => void,
): Promise<Login> {
  const config = await discover(provider)
  // A client that the console shares is likely to require PKCE, and Keycloak then does in this flow too.
  const code_verifier = oidc.randomPKCECodeVerifier()
  const code_challenge = await oidc.calculatePKCECodeChallenge(code_verifier)
  const device = await oidc
    .initiateDeviceAuthorization(config, { ...parameters, code_challenge, code_challenge_method: 'S256' })
    .catch(failing(`${provider.clientId} must be a public client that may use the device flow`))
  prompt(device.verification_uri_complete ?? device.verification_uri, device.user_code)
  const tokens = await oidc.pollDeviceAuthorizationGrant(config, device, { code_verifier }).catch((error) => {
    if (answered(error, 'access_denied'))
      throw new Failure(`the sign-in was declined: ${causeOf(error)}`, 'denied')
    return failing('the sign-in was not completed')(error)
  })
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

export async function revoke(login: Login): Promise<void> {
  await oidc
    .tokenRevocation(await discover(login), login.refreshToken ?? login.accessToken)
    .catch(failing('the issuer did not revoke it'))
}
