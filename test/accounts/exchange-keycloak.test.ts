import { createRemoteJWKSet, decodeJwt, jwtVerify } from 'jose'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { putCredential, readiness } from '../support/credentials.ts'
import { eventually } from '../support/eventually.ts'
import { keycloakTimeout, startTestKeycloak } from '../support/keycloak.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { connectMcp, initialize } from '../support/mcp-client.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'
import { defaultUrl, text, textOf } from '../toolsets/support.ts'

const audienceMapper = (client) => ({
  name: client,
  protocol: 'openid-connect',
  protocolMapper: 'oidc-audience-mapper',
  config: { 'access.token.claim': 'true', 'included.client.audience': client },
})
const person = (username) => ({
  username,
  enabled: true,
  firstName: username,
  lastName: 'Sample',
  email: `${username}@example.com`,
  emailVerified: true,
  credentials: [{ type: 'password', value: 'password' }],
})
// As docs/accounts.md sets it up.
const clients = [
  {
    clientId: 'app',
    publicClient: true,
    directAccessGrantsEnabled: true,
    protocolMappers: [audienceMapper('tool-gateway')],
  },
  {
    clientId: 'tool-gateway',
    secret: 'a secret: 100% odd',
    attributes: { 'standard.token.exchange.enabled': 'true' },
    protocolMappers: ['orders', 'payroll'].map(audienceMapper),
  },
  ...['orders', 'payroll', 'unmapped'].map((clientId) => ({ clientId })),
]

const exchanging = (key, audience?) =>
  manifest('RoutePolicy', key, { upstreamAuth: { mode: 'exchange', audience } })
const bearerOf = (headers) => headers.authorization?.replace('Bearer ', '')
/** A probe, which has none, may come at any time. */
const lastBearerAt = (upstream) =>
  upstream
    .received('initialize')
    .map(({ headers }) => bearerOf(headers))
    .findLast(Boolean)

let keycloak
let stack
let orders
beforeAll(async () => {
  keycloak = await startTestKeycloak({ realm: 'main', users: ['alice', 'bob'].map(person), clients })
  stack = await startStack()
  const keys = createRemoteJWKSet(new URL(`${keycloak.issuer}/protocol/openid-connect/certs`))
  async function onCall(_, { requestInfo }) {
    const options = { issuer: keycloak.issuer, audience: 'orders' }
    return text((await jwtVerify(bearerOf(requestInfo.headers), keys, options)).payload.email)
  }
  orders = stack.keep(await startUpstream({ onCall }))
  await putCredential(stack, 'exchange', clients[1].secret)
  const hosts = ['127.0.0.1']
  await stack.apply(
    manifest('GatewayPolicy', 'tool-gateway/default', {
      auth: { issuer: keycloak.issuer, identityClaim: 'email' },
      tokenExchange: {
        client: { id: 'tool-gateway', secret: { file: 'exchange' } },
        audiences: [
          { name: 'orders', namespaces: ['shop'], hosts },
          { name: 'payroll', namespaces: ['hr'], hosts },
          { name: 'unmapped', namespaces: ['lab'], hosts },
        ],
      },
    }),
    ...['shop/orders', 'lab/orders'].flatMap((key) => [
      route(key, orders.url),
      exchanging(key),
      grant(key, 'orders', ['user:*']),
    ]),
    manifest('Toolset', 'tool-gateway/default', { routes: ['shop/*'] }),
  )
  await eventually(async () => (await openWith(await signIn('alice'))).status === 200)
}, keycloakTimeout)
afterAll(() => Promise.all([stack?.stop(), keycloak?.stop()]))

const signIn = (username) =>
  keycloak.token({ grant_type: 'password', client_id: 'app', username, password: 'password' })
const openWith = (token, key = 'shop/orders') => stack.post(key, undefined, initialize, { token })

test('the server sees each caller as themselves, on the route and through a Toolset, and never their own token', async () => {
  for (const name of ['alice', 'bob']) {
    const token = await signIn(name)
    const direct = await stack.mcp('shop/orders', undefined, { token })
    expect(textOf(await direct.callTool({ name: 'get_doc' }))).toBe(`${name}@example.com`)
    const through = await connectMcp(defaultUrl(stack), { token })
    expect(textOf(await through.callTool({ name: 'shop_orders__get_doc' }))).toBe(`${name}@example.com`)
    await through.close()
    expect(JSON.stringify(orders.requests)).not.toContain(token)
  }
})

test("the upstream's token is for it alone, and is refused at the gateway and the API", async () => {
  await openWith(await signIn('alice'))
  const token = lastBearerAt(orders)
  expect(decodeJwt(token).aud).toBe('orders')
  expect((await openWith(token)).status).toBe(401)
  const headers = { authorization: `Bearer ${token}` }
  expect((await fetch(defaultUrl(stack), { method: 'POST', headers })).status).toBe(401)
  expect((await fetch(`${stack.endpoints.api}/v1/whoami`, { headers })).status).toBe(401)
})

test("a tenant cannot ask for another's audience, though the issuer would give it", async () => {
  const thief = stack.keep(await startUpstream())
  const editor = [
    route('shop/thief', thief.url),
    exchanging('shop/thief', 'payroll'),
    grant('shop/thief', 'thief', ['user:*']),
  ]
  await stack.apply(editor)
  expect(await readiness(stack, 'shop/thief')).toMatch(
    /^AudienceNotAllowed: .* no entry named payroll for namespace shop/,
  )
  expect((await openWith(await signIn('alice'), 'shop/thief')).status).toBe(404)
  expect(thief.requests).toEqual([])

  await stack.apply(
    route('hr/payroll', thief.url),
    exchanging('hr/payroll'),
    grant('hr/payroll', 'payroll', ['user:*']),
  )
  await openWith(await signIn('alice'), 'hr/payroll')
  expect(decodeJwt(lastBearerAt(thief)).aud).toBe('payroll')
})

test("the caller is told the code of the issuer's refusal", async () => {
  const { status, message } = await openWith(await signIn('alice'), 'lab/orders')
  expect(status).toBe(502)
  expect(message.error.message).toMatch(/lab\/orders\. The issuer refused to give a token \(invalid_\w+\)/)
})
