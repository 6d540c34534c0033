import { createHash, randomUUID } from 'node:crypto'
import { text } from 'node:stream/consumers'
import { serveHttp } from '@toolplane/dev-env/serve-http'
import { exportJWK, generateKeyPair, SignJWT } from 'jose'

export function refuse(error: string, error_description = error): never {
  throw Object.assign(new Error(error_description), { oauth: { error, error_description } })
}

const signingKeys = generateKeyPair('RS256')

/**
 * An OpenID provider at which one person is signed in and agrees to everything. `rules` are what one company's differs in:
 * - `path` of its issuer, `metadata` to leave out or add, `ownOrigin` for endpoints away from the issuer, `keysLackAlg`;
 * - `clients` by id, each with `redirects`, and perhaps `device` and `secret`;
 * - `grant(request)` refuses an authorization request, or gives `access` claims (none: an opaque token), `id` claims, and `refresh`;
 * - `allowsRedirect`, `checkRedemption` and `afterLogout` replace the standard's.
 */
export async function startOAuthServer(rules) {
  const { privateKey, publicKey } = await signingKeys
  const kid = randomUUID()
  const key = {
    ...(await exportJWK(publicKey)),
    kid,
    use: 'sig',
    alg: rules.keysLackAlg ? undefined : 'RS256',
  }
  /** By code, device code or refresh token. */
  const grants = new Map()
  const seen = { refreshes: 0, logouts: 0, revocations: 0 }
  const server = await serveHttp(handle)
  const endpoints = rules.ownOrigin ? await serveHttp(handle) : server
  const issuer = server.url + rules.path
  const prefix = rules.path.replace(/\/$/, '')

  // So short that the console renews its token at once.
  const expires_in = 14
  const sign = (claims) =>
    new SignJWT({ iss: issuer, ...claims })
      .setProtectedHeader({ alg: 'RS256', kid })
      .setIssuedAt()
      .setExpirationTime('10m')
      .sign(privateKey)
  const clientOf = ({ client_id }) => rules.clients[client_id] ?? refuse('invalid_client')
  const scopesOf = ({ scope = '' }) => scope.split(' ').filter(Boolean)
  function keep(request, more = {}) {
    const code = randomUUID()
    grants.set(code, { request, ...rules.grant({ ...request, scopes: scopesOf(request) }, issuer), ...more })
    return code
  }

  const paths = {
    [`${prefix}/.well-known/openid-configuration`]: () => ({
      issuer,
      jwks_uri: `${server.url}/keys`,
      authorization_endpoint: `${endpoints.url}/authorize`,
      token_endpoint: `${endpoints.url}/token`,
      device_authorization_endpoint: `${endpoints.url}/device`,
      revocation_endpoint: `${endpoints.url}/revoke`,
      end_session_endpoint: `${endpoints.url}/logout`,
      response_types_supported: ['code'],
      subject_types_supported: ['public'],
      id_token_signing_alg_values_supported: ['RS256'],
      code_challenge_methods_supported: ['S256'],
      ...rules.metadata,
    }),
    '/keys': () => ({ keys: [key] }),
    '/authorize'(request) {
      const { allowsRedirect = (allowed, asked) => allowed === asked } = rules
      if (!clientOf(request).redirects.some((allowed) => allowsRedirect(allowed, request.redirect_uri)))
        refuse('invalid_request', 'the redirect URI is not registered')
      const back = new URL(request.redirect_uri)
      try {
        if (request.code_challenge_method !== 'S256') refuse('invalid_request', 'PKCE is required')
        back.searchParams.set('code', keep(request))
      } catch ({ oauth }) {
        back.search = `${new URLSearchParams(oauth)}`
      }
      if (request.state) back.searchParams.set('state', request.state)
      return back
    },
    '/device'(request) {
      if (!clientOf(request).device) refuse('unauthorized_client', 'this kind of client has no device flow')
      const device_code = keep(request, { pending: true })
      const verification_uri = `${endpoints.url}/activate?code=${device_code}`
      return { device_code, user_code: 'ABCD', verification_uri, expires_in: 60, interval: 0.1 }
    },
    '/activate': ({ code }) => ({ approved: delete grants.get(code).pending }),
    async '/token'(form, { headers }) {
      if (clientOf(form).secret !== form.client_secret) refuse('invalid_request', 'client_secret is missing')
      if (form.grant_type === 'client_credentials') return { access_token: 'its-own', token_type: 'Bearer' }
      const code = form.code ?? form.device_code ?? form.refresh_token
      const granted = grants.get(code) ?? refuse('invalid_grant')
      const { request, pending, access, id, refresh } = granted
      if (pending) refuse('authorization_pending')
      const challenge = createHash('sha256')
        .update(form.code_verifier ?? '')
        .digest('base64url')
      const fits = challenge === request.code_challenge && form.redirect_uri === request.redirect_uri
      if (request.client_id !== form.client_id || (form.code && !fits)) refuse('invalid_grant')
      rules.checkRedemption?.(request, headers)
      const refresh_token = refresh ? (form.refresh_token ?? randomUUID()) : undefined
      if (form.refresh_token) seen.refreshes++
      else grants.delete(code)
      if (refresh_token) grants.set(refresh_token, granted)
      const idClaims = { aud: request.client_id, nonce: request.nonce, ...id }
      return {
        token_type: 'Bearer',
        expires_in,
        access_token: access ? await sign(access) : `opaque.${randomUUID()}`,
        id_token: scopesOf(request).includes('openid') ? await sign(idClaims) : undefined,
        refresh_token,
      }
    },
    '/revoke': () => ({ count: ++seen.revocations }),
    '/logout'(request) {
      const back = new URL(rules.afterLogout?.(request) ?? request.post_logout_redirect_uri)
      seen.logouts++
      return back
    },
  }

  async function handle(request, response) {
    const url = new URL(request.url, server.url)
    const given = request.method === 'POST' ? new URLSearchParams(await text(request)) : url.searchParams
    const send = (status, body) =>
      response
        .writeHead(status, { 'content-type': 'application/json', 'access-control-allow-origin': '*' })
        .end(JSON.stringify(body))
    if (!paths[url.pathname]) return send(404, {})
    try {
      const answer = await paths[url.pathname](Object.fromEntries(given), request)
      return answer instanceof URL
        ? response.writeHead(302, { location: answer.href }).end()
        : send(200, answer)
    } catch (error) {
      if (!error.oauth) throw error
      return send(400, error.oauth)
    }
  }

  return { url: server.url, issuer, seen, stop: () => Promise.all([server.stop(), endpoints.stop()]) }
}
