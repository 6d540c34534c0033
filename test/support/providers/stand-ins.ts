import { refuse, startOAuthServer } from './oauth-server.ts'

// Each is set up as its recipe in docs/identity-providers.md says, and refuses what its provider is documented or reported to.
// None lets a client register itself. `hosts` maps the recipe's addresses to the stand-in's.

const openIdScopes = ['openid', 'profile', 'email', 'offline_access']
const groups = ['eng']

const clientsFor = ({ api }, console = {}) => ({
  MCP_CLIENT_ID: { redirects: ['http://localhost:8251/callback'] },
  CONSOLE_CLIENT_ID: { redirects: [`${api.url}/signed-in`, api.loginRedirect], ...console },
})

async function entra(site) {
  const apps = { [`${site.gateway}/mcp`]: 'GATEWAY_APP_ID', 'api://API_APP_ID': 'API_APP_ID' }
  const withoutPort = (url) => url.replace(/^(http:\/\/localhost):\d+/, '$1')
  const server = await startOAuthServer({
    path: '/TENANT_ID/v2.0',
    keysLackAlg: true,
    metadata: { code_challenge_methods_supported: undefined, revocation_endpoint: undefined },
    clients: clientsFor(site, { device: true }),
    allowsRedirect: (allowed, asked) => withoutPort(allowed) === withoutPort(asked),
    grant({ scopes, resource, client_id }) {
      if (scopes.length === 0) refuse('invalid_request', 'AADSTS900144: the request must have a scope')
      const [uri, ...others] = scopes
        .filter((one) => !openIdScopes.includes(one))
        .map((one) => one.replace(/\/[^/]+$/, ''))
      if (others.length > 0 || (uri && !apps[uri])) refuse('invalid_scope', 'AADSTS500011: no such resource')
      if (resource && (!uri || apps[resource] !== apps[uri]))
        refuse('invalid_target', 'AADSTS9010010: the resource does not match the scopes')
      const aud = apps[uri] ?? '00000003-0000-0000-c000-000000000000'
      const oid = scopes.includes('profile') ? 'alice' : undefined
      return {
        access: { aud, azp: client_id, sub: `alice-at-${aud}`, oid, scp: 'use', groups, ver: '2.0' },
        id: { sub: `alice-at-${client_id}` },
        refresh: scopes.includes('offline_access'),
      }
    },
    checkRedemption({ redirect_uri = '' }, { origin }) {
      if (redirect_uri.endsWith('/signed-in') !== !!origin)
        refuse(
          'invalid_request',
          "AADSTS9002327: a single-page application's tokens, and no others, go to a web page",
        )
    },
  })
  return { ...server, hosts: { 'https://login.microsoftonline.com': server.url } }
}

async function cognito(site) {
  const server = await startOAuthServer({
    path: '/POOL_ID',
    ownOrigin: true,
    metadata: { code_challenge_methods_supported: undefined, device_authorization_endpoint: undefined },
    clients: clientsFor(site),
    grant({ scopes, resource, client_id }) {
      if (scopes.some((one) => !['openid', 'profile', 'email'].includes(one)))
        refuse('invalid_request', 'invalid_scope')
      const resourceServers = [`${site.gateway}/mcp`, `${site.gateway}/default/docs/mcp`, site.api.url]
      if (resource && !resourceServers.includes(resource)) refuse('invalid_target')
      const person = { sub: 'alice', 'cognito:groups': groups }
      return {
        access: {
          ...person,
          aud: resource,
          client_id,
          token_use: 'access',
          username: 'alice.sample',
          scope: scopes.join(' '),
        },
        id: { ...person, token_use: 'id' },
        refresh: true,
      }
    },
    afterLogout: ({ client_id, logout_uri }) => (client_id && logout_uri) || refuse('invalid_request'),
  })
  return { ...server, hosts: { 'https://cognito-idp.REGION.amazonaws.com': server.url } }
}

/** An authorization server has one audience, whatever is asked for. */
async function okta(site) {
  const serverFor = (id, aud) =>
    startOAuthServer({
      path: `/oauth2/${id}`,
      clients: clientsFor(site),
      grant({ scopes, state, client_id }) {
        if (!state) refuse('invalid_request', 'the state parameter is required')
        if (scopes.length === 0 || scopes.some((one) => !openIdScopes.includes(one))) refuse('invalid_scope')
        return {
          access: { aud, sub: 'alice@example.com', uid: 'alice', cid: client_id, scp: scopes, groups },
          id: { sub: 'alice' },
          refresh: scopes.includes('offline_access'),
        }
      },
    })
  const [gateway, api] = await Promise.all([
    serverFor('GATEWAY_SERVER_ID', 'tool-gateway'),
    serverFor('API_SERVER_ID', 'toolplane-api'),
  ])
  return {
    ...api,
    hosts: {
      'https://ORG.okta.com/oauth2/GATEWAY_SERVER_ID': gateway.issuer,
      'https://ORG.okta.com/oauth2/API_SERVER_ID': api.issuer,
    },
    stop: () => Promise.all([gateway.stop(), api.stop()]),
  }
}

async function auth0(site) {
  const server = await startOAuthServer({
    path: '/',
    clients: clientsFor(site),
    grant({ scopes, resource, audience = resource, client_id }, issuer) {
      if (audience && ![`${site.gateway}/mcp`, 'toolplane-api'].includes(audience))
        refuse('access_denied', `Service not found: ${audience}`)
      const aud = scopes.includes('openid') ? [audience, `${issuer}userinfo`] : audience
      return {
        access: audience && { aud, sub: 'auth0|alice', azp: client_id, 'https://example.com/groups': groups },
        id: { sub: 'auth0|alice' },
        refresh: scopes.includes('offline_access'),
      }
    },
  })
  return { ...server, hosts: { 'https://TENANT.auth0.com': server.url } }
}

async function google(site) {
  const server = await startOAuthServer({
    path: '',
    ownOrigin: true,
    metadata: { end_session_endpoint: undefined },
    clients: clientsFor(site, { secret: 'the-secret' }),
    grant({ scopes, access_type, client_id }) {
      if (scopes.length === 0 || scopes.includes('offline_access')) refuse('invalid_scope')
      return {
        id: {
          sub: '1234',
          azp: client_id,
          email: 'alice@example.com',
          email_verified: true,
          hd: 'example.com',
        },
        refresh: access_type === 'offline',
      }
    },
  })
  return { ...server, hosts: { 'https://accounts.google.com': server.url } }
}

export const standIns = { entra, cognito, okta, auth0, google }
