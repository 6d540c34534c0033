import { expect, test } from 'vitest'
import { manifest, route } from '../../../test/support/manifests.ts'
import { secretsOf, upstreamTokenFault, World } from '../src/index.ts'
import { worldWithDefaults, write } from './write.ts'

const gateway = 'tool-gateway/default'
const allowed = { namespaces: ['a'], hosts: ['*.a.example.com'] }
const client = { id: 'gateway', secret: { name: 'idp' } }
const exchanging = (...audiences) => ({ tokenExchange: { client, audiences } })
const orders = { name: 'orders', ...allowed }
const vendor = { name: 'vendor', issuer: 'https://login.example.com', ...allowed }
const both = { ...exchanging(orders), authorizationServers: [vendor] }
const url = 'https://mcp.a.example.com/mcp'

const apply = (world, ...manifests) =>
  write(
    world,
    manifests.map((value, index) => ({ value, document: index + 1 })),
  )

function resolve(policy, spec, { key = 'a/docs', to = url, world = worldWithDefaults() } = {}) {
  apply(
    world,
    manifest('ToolGateway', gateway),
    manifest('GatewayPolicy', gateway, policy),
    route(key, to),
    manifest('RoutePolicy', key, spec),
  )
  const { served, refusal } = world.route(key)
  return served?.config ?? `${refusal.reason}: ${refusal.message}`
}

const exchange = { upstreamAuth: { mode: 'exchange' } }
const oauth = { upstreamAuth: { mode: 'oauth' } }

test("a route takes the one entry for its namespace and host, and never the caller's bearer", () => {
  const trusting = { ...both, trustedUpstreams: ['*'] }
  expect(resolve(trusting, exchange)).toMatchObject({
    forwardBearer: false,
    exchange: { grant: 'token-exchange', audience: 'orders', client: { secretFile: 'idp/clientSecret' } },
  })
  expect(resolve(trusting, oauth)).toMatchObject({ forwardBearer: false, oauth: { issuer: vendor.issuer } })
  expect(secretsOf(both)).toEqual(['idp'])
})

test.each([
  [exchange, /^AudienceNotAllowed/],
  [{ upstreamAuth: { mode: 'exchange', audience: 'orders' } }, /^AudienceNotAllowed/],
  [oauth, /^AuthorizationServerNotAllowed/],
  [{ upstreamAuth: { mode: 'oauth', authorizationServer: 'vendor' } }, /^AuthorizationServerNotAllowed/],
])('%j is refused to another namespace or host, and where others could pose as the host', (spec, refusal) => {
  expect(resolve(both, spec, { key: 'b/docs' })).toMatch(refusal)
  expect(resolve(both, spec, { to: 'https://mcp.b.example.com/mcp' })).toMatch(refusal)
  expect(resolve(both, spec, { to: url.replace('https', 'http') })).toMatch(/over plain HTTP/)
  expect(resolve({ ...both, auth: { mode: 'none' } }, spec)).toMatch(/needs callers' tokens/)
})

test('a route is not served with an authorization server at which no one could link', () => {
  const plain = { ...vendor, issuer: 'http://login.a.svc.cluster.local', allowInsecure: true }
  expect(resolve({ authorizationServers: [plain] }, oauth)).toMatch(/^AuthorizationServerNotAllowed: .*https/)
})

test('a route must choose among several entries', () => {
  const two = exchanging(orders, { ...orders, name: 'billing' })
  expect(resolve(two, exchange)).toBe('PolicyInvalid: set upstreamAuth.audience to one of orders, billing')
  expect(resolve(two, { upstreamAuth: { mode: 'exchange', audience: 'billing' } }).exchange.audience).toBe(
    'billing',
  )
})

test.each([
  { name: 'tool-gateway' },
  { name: 'api://Tool-Gateway' },
  { name: 'toolplane-api' },
  { name: 'https://tools.example.com/a/docs/mcp' },
  { scopes: ['api://toolplane-api/.default'] },
])('no route asks for a token that works at Toolplane: %j', (entry) => {
  const policy = { ...exchanging({ ...orders, ...entry }), publicUrl: 'https://tools.example.com' }
  expect(resolve(policy, exchange)).toMatch(/^AudienceNotAllowed: .* would work at a gateway or the API/)
})

test("another gateway's audience is refused from the revision that gives it one", () => {
  const world = worldWithDefaults()
  resolve(both, exchange, { world })
  const other = [
    manifest('ToolGateway', 'edge/two'),
    manifest('GatewayPolicy', 'edge/two', { auth: { audiences: ['orders'] } }),
  ]
  expect(apply(world, ...other).gateways).toContain(gateway)
  expect(world.route('a/docs').refusal.reason).toBe('AudienceNotAllowed')
  const token = (aud) => `e30.${Buffer.from(JSON.stringify({ aud })).toString('base64url')}.x`
  const { ownAudiences } = world.routeTable(gateway).table
  const tokens = [token(['billing', 'orders']), token('billing'), 'opaque', 'two words']
  expect(tokens.map((one) => upstreamTokenFault(ownAudiences, one))).toEqual([
    'would work at Toolplane itself',
    undefined,
    undefined,
    'does not fit in a header',
  ])
})

test("a gateway with an issuer of its own does not take the installation's client there", () => {
  const spec = { auth: { issuer: 'https://idp.example.com', audiences: ['tools'] }, ...exchanging(orders) }
  const installed = () =>
    World.of(0, [{ kind: 'GatewayDefaults', namespace: '', name: 'installation', spec }])
  expect(resolve({}, exchange, { world: installed() }).exchange.audience).toBe('orders')
  const own = { auth: { issuer: 'https://other.example.com' } }
  expect(resolve(own, exchange, { world: installed() })).toMatch(/has no tokenExchange/)
})

test("an entry's terms are in the fingerprint, and other entries are not", () => {
  const { fingerprint } = resolve(both, exchange)
  expect(
    resolve(exchanging(orders, { ...orders, name: 'other', namespaces: ['b'] }), exchange).fingerprint,
  ).toBe(fingerprint)
  expect(resolve(exchanging({ ...orders, scopes: ['read'] }), exchange).fingerprint).not.toBe(fingerprint)
})
