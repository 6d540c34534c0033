import { text } from 'node:stream/consumers'
import { Teardown } from '@toolplane/dev-env/boot/teardown'
import { serveHttp } from '@toolplane/dev-env/serve-http'
import { authorizationService } from '@toolplane/gateway-protocol'
import { afterAll, beforeAll, expect, onTestFinished, vi } from 'vitest'
import { eventually } from '../../../test/support/eventually.ts'
import { startIssuer } from '../../../test/support/issuer.ts'
import { testLog } from '../../../test/support/log.ts'
import { hasShared, readSharedJson, sharedTest as test } from '../../../test/support/shared.ts'
import { authzBridge } from '../src/index.ts'
import { honestBodies, unreadableBodies } from './support/bodies.ts'
import { ask, call, gatewayOf, httpRequest, secret, signed } from './support/gateway.ts'
import { createStore, startRelay } from './support/openfga.ts'

const teardown = new Teardown()
const events = []
const bridges = {}
let store: Awaited<ReturnType<typeof createStore>>
let relay: Awaited<ReturnType<typeof startRelay>>

async function startBridge(environment) {
  const given = {
    EXT_AUTHZ_GRPC_BIND: '127.0.0.1:0',
    OPENFGA_HTTP: `${relay.url}/`,
    OPENFGA_STORE_NAME: store.name,
    OPENFGA_BYPASS_SUBS: 'root, ',
    CAIPE_RESTRICTED_MCP_SERVERS: 'vault',
    CAIPE_AGENT_CONTEXT_HMAC_SECRET: secret,
    TOOLPLANE_DECISION_DEADLINE_SECONDS: '30',
    ...environment,
  }
  const bridge = teardown.keep(await authzBridge.start(given, { log: testLog }))
  const gateway = teardown.keep(gatewayOf(bridge.address))
  return async (sub, path, body, { claims, ...fields } = {}) => {
    const id = crypto.randomUUID()
    const metadata = sub ? { 'caipe.auth': { sub, ...claims } } : {}
    const response = await gateway.check(httpRequest(body, { id, path, metadata, ...fields }))
    const audit = events.filter((event) => event.correlation_id === id)
    return { ...response, audit, last: audit.at(-1).reason_code }
  }
}

beforeAll(async () => {
  if (!hasShared) return
  vi.spyOn(process.stderr, 'write').mockImplementation((lines) => {
    for (const line of String(lines).split('\n'))
      if (line.startsWith('{"audit')) events.push(JSON.parse(line))
    return true
  })
  store = await createStore(readSharedJson('oracles/caipe/authorization-model.json'))
  relay = teardown.keep(await startRelay())
  await store.write(
    ...['user:alice', 'user:bob', 'service_account:ci'].map((user) => `${user} caller mcp_gateway:list`),
    ...['user:alice', 'user:bob'].map((user) => `${user} user agent:a`),
    ...['gh/read', 'gh/a*b', 'jira/*', 'knowledge-base/*'].map((tool) => `agent:a caller tool:${tool}`),
    ...['gh/read', 'jira/*'].map((tool) => `user:alice caller tool:${tool}`),
    'user:alice invoker mcp_server:vault',
    'user:alice admin organization:caipe',
  )
  bridges.plain = await startBridge()
  bridges.strict = await startBridge({ CAIPE_CALLER_TOOL_CHECK_ENABLED: 'Yes' })
  bridges.open = await startBridge({ CAIPE_AGENT_CONTEXT_HMAC_SECRET: '' })
  bridges.unsigned = await startBridge({
    CAIPE_AGENT_CONTEXT_HMAC_SECRET: '',
    CAIPE_CALLER_TOOL_CHECK_ENABLED: '1',
  })
})
afterAll(teardown.stop)

const contexts = { '-': {}, a: signed('a'), b: signed('b'), local: signed('me', { kind: 'local' }) }
const messages = {
  DENY_NO_TOKEN: [16, 'missing authenticated subject'],
  DENY_NO_CAPABILITY: [7, 'denied by OpenFGA'],
  DENY_MCP_SERVER_INVOKE: [7, 'caller lacks MCP server invoke grant'],
  DENY_NO_AGENT_CONTEXT: [7, 'missing or invalid signed agent context'],
  DENY_AGENT_USE: [7, 'user lacks dynamic agent grant'],
  DENY_AGENT_TOOL: [7, 'dynamic agent lacks agent tool grant'],
  DENY_CALLER_SEARCH: [7, 'caller lacks Knowledge Base search access'],
  DENY_CALLER_TOOL: [7, 'caller lacks tool grant'],
}
const base = 'can_call mcp_gateway:list'
const ok = (sub) => `OK user:${sub} ${base}`

// The bridge, the caller, the server and tool, the context; then the audit events.
test.for([
  ['plain - gh/read a', `DENY_NO_TOKEN ${base}`],
  ['plain root vault/x -', `OK_BYPASS user:root ${base}`],
  ['plain carol gh/read a', `DENY_NO_CAPABILITY user:carol ${base}`],
  ['plain bob vault -', 'DENY_MCP_SERVER_INVOKE user:bob can_invoke mcp_server:vault'],
  ['plain alice vault -', 'OK_MCP_SERVER_INVOKE user:alice can_invoke mcp_server:vault', ok('alice')],
  ['plain bob gh -', ok('bob')],
  ['open bob gh/delete -', ok('bob')],
  ['plain bob gh/read -', 'DENY_NO_AGENT_CONTEXT user:bob can_call tool:gh/read'],
  ['plain bob gh/read b', 'DENY_AGENT_USE user:bob can_use agent:b'],
  ['plain bob gh/delete a', 'DENY_AGENT_TOOL agent:a can_call tool:gh/delete'],
  ['plain bob gh/read a', ok('bob')],
  ['plain bob gh/a*b a', ok('bob')],
  ['plain bob jira/any a', ok('bob')],
  ['plain bob gh/delete local', 'OK_LOCAL_AGENT_CONTEXT user:bob can_call tool:gh/delete', ok('bob')],
  ['strict bob knowledge-base/x a', 'DENY_CALLER_SEARCH user:bob can_search organization:caipe'],
  [
    'strict alice knowledge-base/x a',
    'OK_CALLER_SEARCH user:alice can_search organization:caipe',
    ok('alice'),
  ],
  ['strict bob gh/read a', 'DENY_CALLER_TOOL user:bob can_call tool:gh/read'],
  ['strict alice jira/any a', 'OK_CALLER_TOOL user:alice can_call tool:jira/any', ok('alice')],
  [
    'strict alice gh/delete local',
    'OK_LOCAL_AGENT_CONTEXT user:alice can_call tool:gh/delete',
    'DENY_CALLER_TOOL user:alice can_call tool:gh/delete',
  ],
  ['unsigned bob gh/read -', 'DENY_CALLER_TOOL user:bob can_call tool:gh/read'],
  ['unsigned alice gh/read -', 'OK_CALLER_TOOL user:alice can_call tool:gh/read', ok('alice')],
])('%s', async ([scenario, ...expected]) => {
  const [bridge, sub, target, context] = scenario.split(' ')
  const [server, tool] = target.split('/')
  const body = tool ? call(tool) : ask('tools/list')
  const answer = await bridges[bridge](sub === '-' ? '' : sub, `/mcp/${server}`, body, {
    headers: contexts[context],
  })
  expect(answer.audit.map((event) => `${event.reason_code} ${event.resource_ref}`)).toEqual(expected)
  const [code, message] = messages[answer.last] ?? [0]
  expect([answer.code, answer.message, answer.denied?.body]).toEqual([code, message, message])
})

test('an error of OpenFGA is code 14', async () => {
  relay.onAnswer = () => Promise.reject(new Error('down'))
  onTestFinished(() => {
    relay.onAnswer = undefined
  })
  expect(await bridges.plain('alice', '/mcp/gh', ask('ping'))).toMatchObject({
    code: 14,
    message: 'OpenFGA check error',
    last: 'DENY_PDP_UNAVAILABLE',
  })
})

test.for(unreadableBodies)('a body %s is refused', async ([, body, fields]) => {
  expect(await bridges.open('alice', '/mcp/gh', body, fields)).toMatchObject({
    code: 7,
    last: 'DENY_UNREADABLE_REQUEST',
  })
})

test.for(honestBodies)('%s passes', async ([, body, fields]) => {
  const headers = { ...contexts.a, ...fields?.headers }
  expect((await bridges.strict('alice', '/mcp/jira', body, { ...fields, headers })).code).toBe(0)
})

test('the path names one server, whatever its query', async () => {
  const last = async (path) => (await bridges.plain('bob', path, call('read'), { headers: contexts.a })).last
  expect(await last('/mcp/vault?x=1')).toBe('DENY_MCP_SERVER_INVOKE')
  expect([await last('/mcp/gh?x=1'), await last('/mcp/gh/')]).toEqual(['OK', 'OK'])
  for (const path of [
    '/tools/gh',
    '/mcp',
    '/mcp/jira/admin',
    '/mcp/jira/../gh',
    '//mcp/gh',
    '/mcp/%67h',
    '/mcp/..',
  ]) {
    expect(await last(path), path).toBe('DENY_AMBIGUOUS_PATH')
  }
})

test('a verified bearer names the caller before metadata does', async () => {
  const [issuer, stranger] = [teardown.keep(await startIssuer()), teardown.keep(await startIssuer())]
  const bridge = await startBridge({
    JWT_JWKS_URL: issuer.jwksUrl,
    JWT_ISSUER: issuer.url,
    JWT_ALGORITHMS: 'RS256,ES256',
  })
  const caller = async (...request) => (await bridge(...request)).audit[0].resource_ref.split(' ')[0]
  const bearer = async (from) => ({ headers: { authorization: `Bearer ${await from.token('alice')}` } })
  expect(await caller('bob', '/mcp/gh', ask('ping'), await bearer(issuer))).toBe('user:alice')
  expect(await caller('bob', '/mcp/gh', ask('ping'), await bearer(stranger))).toBe('user:bob')
  const metadata = {
    'dev.agentgateway.jwt': { claims: { sub: 'ci', preferred_username: 'service-account-ci' } },
  }
  expect(await caller('', '/mcp/gh', ask('ping'), { metadata })).toBe('service_account:ci')
})

test('a store that does not exist refuses everyone', async () => {
  const bridge = await startBridge({ OPENFGA_STORE_NAME: 'no-such-store' })
  expect((await bridge('alice', '/mcp/gh', ask('ping'))).last).toBe('DENY_NO_CAPABILITY')
})

test('audit events reach the audit service', async () => {
  const posted = []
  const service = teardown.keep(
    await serveHttp(async (request, response) =>
      response.end(String(posted.push([request.url, JSON.parse(await text(request))]))),
    ),
  )
  const bridge = await startBridge({
    AUDIT_SERVICE_URL: service.url,
    OPENFGA_STORE_NAME: 'x',
    OPENFGA_STORE_ID: store.storeId,
  })
  const { audit } = await bridge('alice', '/mcp/gh', ask('ping'))
  expect(audit).toEqual([
    {
      audit_event_id: expect.stringMatching(/^[0-9a-f-]{36}$/),
      ts: expect.stringMatching(/\.\d{6}\+00:00$/),
      type: 'openfga_rebac',
      tenant_id: 'default',
      subject_hash: 'sha256:b740268693cc55e5ed890349bafd5f9e1c6eb3f0ad0f843a149306ba49984992',
      action: 'mcp#can_call',
      outcome: 'allow',
      reason_code: 'OK',
      correlation_id: expect.any(String),
      component: 'agent_gateway',
      resource_ref: `user:alice ${base}`,
      pdp: 'openfga',
      source: 'openfga_authz_bridge',
      duration_ms: expect.any(Number),
    },
  ])
  await eventually(() => expect(posted).toEqual([['/v1/audit/events', { events: audit }]]))
})

test("an allow strips the context headers, and is otherwise CAIPE's to the byte", async () => {
  const headers = signed('a')
  const stripping = await bridges.plain('bob', '/mcp/gh', call('read'), { headers })
  expect(stripping).toMatchObject({ code: 0, headersToRemove: Object.keys(headers) })
  const plain = await bridges.plain('bob', '/mcp/gh', ask('ping'))
  expect(authorizationService.check.responseSerialize(plain).toString('hex')).toBe('0a001a00')
})

test('a gateway that leaves the audience to its bridge is refused', async () => {
  const context = { server: 'gh', fingerprint: 'f00d', auth: 'jwt' }
  const ping = async (more) =>
    (await bridges.plain('bob', '/mcp/gh', ask('ping'), { context: { ...context, ...more } })).last
  expect(await ping({})).toBe('OK')
  expect(await ping({ issuer: 'https://idp.example.com', audiences: 'tools' })).toBe('DENY_NO_TOKEN')
})
