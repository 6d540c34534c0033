import { defaultGatewayKey } from '@toolplane/dev-env/boot/boot'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { grant, manifest, route } from '../support/manifests.ts'
import { initialize, postMcp, toolCall } from '../support/mcp-client.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

const publicUrl = 'https://mcp.example.com'
const wellKnown = '/.well-known/oauth-protected-resource'
const app = 'https://app.example.com'

let stack: Stack
let upstream
const configure = (spec) => stack.apply(manifest('GatewayPolicy', defaultGatewayKey, spec))
const at = (path) => stack.endpoints.gateway + path

beforeAll(async () => {
  stack = await startStack()
  upstream = stack.keep(await startUpstream())
  await stack.apply(route('docs', upstream.url), grant('docs', 'docs', ['user:alice']))
})
afterAll(() => stack?.stop())

test('dev points no client at its issuer, which has no sign-in', async () => {
  const { status, headers } = await postMcp(at('/mcp/docs'), initialize)
  expect([status, headers.get('www-authenticate')]).toEqual([401, 'Bearer realm="toolplane"'])
  expect((await fetch(at(`${wellKnown}/mcp/docs`))).ok).toBe(false)
})

test('turning it on ends no session, and shows in the status', async () => {
  const { post } = await stack.session('docs', 'alice')
  await configure({ publicUrl: `${publicUrl}/`, corsOrigins: [app] })
  const { status, headers } = await post(toolCall('get_doc'))
  expect([status, headers.get('www-authenticate')]).toEqual([200, null])
  expect((await stack.get('ToolRoute', 'docs')).status).toMatchObject({
    url: at('/default/docs/mcp'),
    publicUrl: `${publicUrl}/default/docs/mcp`,
  })
})

test.each(['/mcp/docs', '/default/docs/mcp', '/mcp/no-such-route', '/mcp', '/_toolsets/team-a/none/mcp'])(
  'a 401 at %s leads to its metadata',
  async (path) => {
    await configure({ publicUrl })
    const tokens = [
      undefined,
      'junk',
      await stack.token('alice', { lifetimeSeconds: -600 }),
      await stack.token('alice', { api: true }),
    ]
    for (const token of tokens) {
      const { status, headers } = await postMcp(at(`${path}?a=b`), initialize, {
        token,
        headers: { 'x-forwarded-host': 'other.example.com' },
      })
      expect([status, headers.get('www-authenticate')]).toEqual([
        401,
        `Bearer resource_metadata="${publicUrl}${wellKnown}${path}"`,
      ])
    }
    const response = await fetch(at(wellKnown + path))
    expect(response.headers.get('content-type')).toBe('application/json')
    expect(await response.json()).toEqual({
      resource: publicUrl + path,
      authorization_servers: [stack.identity.issuer],
      bearer_methods_supported: ['header'],
    })
  },
)

test.each([
  ['a public URL', { publicUrl }],
  ['clientIds', { auth: { clientIds: ['some-client'] } }],
  ['requiredClaims', { auth: { requiredClaims: { sub: ['alice'] } } }],
])('with %s, a token for elsewhere cannot tell a route from another path', async (name, spec) => {
  await configure(spec)
  const answer = async (path, token) => {
    const response = await fetch(at(path), {
      method: 'POST',
      headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
      body: JSON.stringify(initialize),
    })
    return [response.status, (await response.text()).replace(/[-0-9a-f]{36}/g, 'ID')]
  }
  const token = await stack.token('bob', { api: name !== 'requiredClaims' })
  const atRoute = await answer('/mcp/docs', token)
  expect(atRoute).toEqual([401, expect.stringContaining('invalid_token')])
  expect(await answer('/mcp/no-such-route', token)).toEqual(atRoute)
  expect(await answer('/mcp/no-such-route', await stack.token('alice'))).toEqual([404, 'route not found'])
})

test('a token for a URL that no route has gets 404 there, so that its client does not sign in again', async () => {
  await configure({ publicUrl })
  const token = await stack.token('alice', { claims: { aud: `${publicUrl}/mcp/gone` } })
  const statusAt = async (path) => (await postMcp(at(path), initialize, { token })).status
  expect(await Promise.all(['/mcp/gone', '/mcp/other', '/mcp/docs'].map(statusAt))).toEqual([404, 401, 401])
})

test.each(['/mcp/docs', '/mcp'])(
  'a 401 at %s and its metadata name the scopes, and setting them ends no session',
  async (path) => {
    await configure({ publicUrl })
    const { post } = await stack.session('docs', 'alice')
    const scopes = ['openid', 'api://tools/a+b,{c}']
    await configure({ publicUrl, signIn: { scopes } })
    expect((await post(toolCall('get_doc'))).status).toBe(200)
    expect((await postMcp(at(path), initialize)).headers.get('www-authenticate')).toBe(
      `Bearer resource_metadata="${publicUrl}${wellKnown}${path}", scope="openid api://tools/a+b,{c}"`,
    )
    expect(await (await fetch(at(wellKnown + path))).json()).toMatchObject({ scopes_supported: scopes })
  },
)

test.each(['a b', 'a"', 'a\\', '$A', ''])('the scope %j is refused', (scope) =>
  expect(configure({ publicUrl, signIn: { scopes: [scope] } })).rejects.toThrow('signIn.scopes'),
)

test("a Toolset's address takes the token that its metadata leads to", async () => {
  await configure({ publicUrl })
  expect((await stack.get('Toolset', defaultGatewayKey)).status.publicUrl).toBe(`${publicUrl}/mcp`)
  expect((await postMcp(at('/mcp'), initialize, { token: await stack.token('alice') })).status).toBe(200)
})

test('a valid token still needs a grant and a route', async () => {
  await configure({ publicUrl })
  expect((await stack.post('docs', 'bob', initialize)).status).toBe(403)
  expect((await stack.post('no-such-route', 'alice', initialize)).status).toBe(404)
})

test("an upstream's own challenge never reaches the client", async () => {
  await configure({ publicUrl })
  const challenge = { 'www-authenticate': 'Bearer resource_metadata="https://other.example.com/"' }
  for (const status of [401, 403]) {
    upstream.intercept = (_, response) => response.writeHead(status, challenge).end()
    const { headers } = await stack.post('docs', 'alice', initialize)
    expect(headers.get('www-authenticate') ?? '').not.toContain('other.example.com')
  }
  upstream.intercept = undefined
})

test.each([{ publicUrl }, {}])('only a listed origin gets CORS, with %j', async (spec) => {
  await configure({ ...spec, corsOrigins: [app] })
  const asked = {
    'access-control-request-method': 'POST',
    'access-control-request-headers': 'authorization, mcp-session-id',
  }
  const preflight = (origin) => fetch(at('/mcp/docs'), { method: 'OPTIONS', headers: { origin, ...asked } })
  const allowed = await preflight(app)
  expect(allowed.status).toBe(200)
  expect(Object.fromEntries(allowed.headers)).toMatchObject({
    'access-control-allow-origin': app,
    'access-control-allow-methods': 'GET,POST,DELETE',
    'access-control-allow-headers': 'authorization, mcp-session-id',
  })
  expect(allowed.headers.has('access-control-allow-credentials')).toBe(false)
  for (const subject of [undefined, 'alice']) {
    const { headers } = await stack.post('docs', subject, initialize, { headers: { origin: app } })
    expect(headers.get('access-control-allow-origin')).toBe(app)
    expect(headers.get('access-control-expose-headers')).toMatch(/www-authenticate.*mcp-session-id/)
  }
  for (const origin of [`${app}.example.org`, 'http://app.example.com', 'null']) {
    const posted = await stack.post('docs', 'alice', initialize, { headers: { origin } })
    for (const { headers } of [await preflight(origin), posted])
      expect(headers.has('access-control-allow-origin')).toBe(false)
  }
})
