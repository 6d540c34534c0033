import { defaultGatewayKey } from '@toolplane/dev-env/boot/boot'
import { range } from 'es-toolkit'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { connectMcp, rpc, toolCall } from '../support/mcp-client.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

let stack
let upstream
const gatewayPolicy = (spec) =>
  manifest('GatewayPolicy', defaultGatewayKey, { agentClients: { 'bot-client': 'bot' }, ...spec })

beforeAll(async () => {
  stack = await startStack()
  upstream = stack.keep(await startUpstream({ prompts: [{ name: 'hello' }] }))
  await stack.apply(gatewayPolicy(), manifest('AgentGrant', 'bot', { agent: 'bot', subjects: ['user:*'] }))
})
afterAll(() => stack?.stop())

const policy = (name, ...rateLimits) => manifest('RoutePolicy', name, { rateLimits })
const limited = (name, ...rateLimits) =>
  stack.apply(
    route(name, upstream.url, { toolFilter: { deny: ['get_secret'] } }),
    grant(name, name, ['user:*', 'agent:bot']),
    policy(name, ...rateLimits),
  )

async function statuses(session, ...requests) {
  const seen = []
  for (const request of requests)
    seen.push((await session.post(typeof request === 'string' ? toolCall(request) : request)).status)
  return seen.join(' ')
}

test('a call over the limit gets 429 and a time to come back, reaches no upstream, and is logged', async () => {
  await limited('plain')
  await stack.apply(`
apiVersion: toolplane.dev/v1alpha1
kind: RoutePolicy
metadata: {name: plain}
spec: {rateLimits: [{calls: 2, per: 1h}], log: {outcome: true}}`)
  const session = await stack.session('plain', 'alice')
  const before = upstream.calls().length
  expect(await statuses(session, 'get_doc', 'list_docs')).toBe('200 200')
  const { status, headers, message } = await session.post(toolCall('get_doc'))
  expect([status, message.error.data.reason]).toEqual([429, 'rate_limited'])
  expect(Number(headers.get('retry-after'))).toBeGreaterThan(3500)
  expect(Number(headers.get('retry-after'))).toBeLessThanOrEqual(3600)
  expect(message.error.message).toMatch(/limit of 2 per 1h .* Try again in \d+ s/)
  expect(upstream.calls()).toHaveLength(before + 2)

  const others = [rpc('prompts/get', { name: 'hello' }), rpc('resources/read', { uri: 'docs://a' })]
  expect(await statuses(session, ...others, rpc('tools/list'), rpc('ping'))).toBe('429 429 200 200')
  expect(await statuses(await stack.session('plain', 'bob'), 'get_doc')).toBe('200')
  const explained = await eventually(() => stack.client.explainDecision(message.error.data.decisionId))
  expect(explained).toMatchObject({ allowed: false, reason: 'rate_limited' })
})

test('only allowed calls count, under the limits that name their tool', async () => {
  await limited('counted', { calls: 3, per: '1h' }, { calls: 1, per: '1h', tools: ['delete_*'] })
  const session = await stack.session('counted', 'alice')
  const calls = [
    'get_secret',
    'get_secret',
    'delete_doc',
    'delete_doc',
    'delete_doc',
    'get_doc',
    'get_doc',
    'get_doc',
  ]
  expect(await statuses(session, ...calls)).toBe('400 400 200 429 429 200 200 429')
})

test('room returns when the period has passed', async () => {
  await limited('brief', { calls: 1, per: '1s' })
  const session = await stack.session('brief', 'alice')
  const started = performance.now()
  for (const _ of range(2)) await eventually(async () => (await statuses(session, 'get_doc')) === '200')
  expect(performance.now() - started).toBeGreaterThan(1000)
})

test("by agent, all of an agent's users share a count, and a person alone has their own", async () => {
  await limited('agents', { calls: 2, per: '1h', by: 'agent' })
  const asBot = (user) => stack.session('agents', user, { claims: { azp: 'bot-client' } })
  expect(await statuses(await asBot('alice'), 'get_doc')).toBe('200')
  expect(await statuses(await asBot('bob'), 'get_doc', 'get_doc')).toBe('200 429')
  expect(await statuses(await stack.session('agents', 'bob'), 'get_doc', 'get_doc', 'get_doc')).toBe(
    '200 200 429',
  )
})

test('a changed limit holds once it is enforced, in the same session and with the same count', async () => {
  await limited('changed', { calls: 5, per: '1h' })
  const session = await stack.session('changed', 'alice')
  expect(await statuses(session, 'get_doc', 'get_doc')).toBe('200 200')
  const gains = ({ warnings }) =>
    warnings.filter(({ code }) => code === 'unlisted-gain').map(({ message }) => message)
  expect(gains(await stack.apply(policy('changed', { calls: 2, per: '1h' })))).toEqual([])
  expect(await statuses(session, 'get_doc')).toBe('429')
  expect(gains(await stack.apply(policy('changed', { calls: 3, per: '1h' })))).toEqual([
    'on default/changed, each caller will be able to pass the rate limit of 2 per 1h',
  ])
  expect(await statuses(session, 'get_doc', 'get_doc')).toBe('200 429')
  await stack.delete('RoutePolicy', 'changed')
  expect(await statuses(session, 'get_doc')).toBe('200')
})

test('through a Toolset the model reads the refusal, and the count is that of the route', async () => {
  await limited('member', { calls: 1, per: '1h' })
  await stack.client.refreshTools('member', { wait: 'enforced' })
  const mcp = await connectMcp(`${stack.endpoints.gateway}/mcp`, { token: await stack.token('alice') })
  const call = () => mcp.callTool({ name: 'member__get_doc', arguments: {} })
  expect((await call()).isError).toBeFalsy()
  expect(await call()).toMatchObject({
    isError: true,
    content: [{ text: expect.stringMatching(/Try again in \d+ s/) }],
  })
  await mcp.close()
  expect(await statuses(await stack.session('member', 'alice'), 'get_doc')).toBe('429')
})

test('a plan warns of a limit that names no known tool, and bad limits are refused', async () => {
  const { warnings } = await stack.apply(policy('member', { calls: 1, per: '1h', tools: ['sned_*'] }))
  expect(warnings).toContainEqual(expect.objectContaining({ code: 'unmatched-entry' }))
  for (const bad of [
    { calls: 0 },
    { per: '60' },
    { per: '0s' },
    { per: '25h' },
    { tools: [] },
    { by: 'team' },
    { tools: range(900).map((n) => `tool_number_${n}`) },
  ])
    await expect(stack.apply(policy('member', { calls: 1, per: '1m', ...bad }))).rejects.toThrow(/rateLimits/)
})

test("a gateway's default is for each route with no limits of its own, and refusalStatus 200 applies", async () => {
  const rateLimits = [{ calls: 1, per: '1h' }]
  await limited('exempt')
  await stack.apply(
    gatewayPolicy({ rateLimits, refusalStatus: 200 }),
    ['one', 'two'].flatMap((name) => [route(name, upstream.url), grant(name, name, ['user:alice'])]),
  )
  expect((await stack.get('ToolRoute', 'one')).status.rateLimits).toEqual(rateLimits)
  async function secondCall(name) {
    const session = await stack.session(name, 'alice')
    expect((await session.post(toolCall('get_doc'))).message.error).toBeUndefined()
    const { status, headers, message } = await session.post(toolCall('get_doc'))
    return [status, headers.has('retry-after'), message.error?.data.reason]
  }
  for (const name of ['one', 'two']) expect(await secondCall(name)).toEqual([200, true, 'rate_limited'])
  expect(await secondCall('exempt')).toEqual([200, false, undefined])
})
