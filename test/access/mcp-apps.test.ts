import { defaultGatewayKey } from '@toolplane/dev-env/boot/boot'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { modernRequest, startModernUpstream } from '../support/modern-mcp.ts'
import { type Stack, startStack } from '../support/stack.ts'

let stack: Stack
const tool = (name, _meta) => ({ name, inputSchema: { type: 'object' }, _meta })
const app = (resourceUri) => ({ ui: { resourceUri } })
const tools = [
  tool('chart', app('ui://chart')),
  tool('map', { 'ui/resourceUri': 'ui://map' }),
  tool('hidden', app('ui://hidden')),
  tool('plain', app('docs://a')),
]

beforeAll(async () => {
  stack = await startStack()
  const upstream = stack.keep(await startModernUpstream({ 'tools/list': () => ({ tools }) }))
  await stack.apply(
    manifest('GatewayPolicy', defaultGatewayKey, { agentClients: { 'bot-client': 'bot' } }),
    manifest('AgentGrant', 'bot', { agent: 'bot', subjects: ['user:*'] }),
    manifest('RoutePolicy', 'pinned', { pinTools: true }),
    ['docs', 'pinned'].flatMap((name) => [
      route(name, upstream.url, { toolFilter: { deny: ['hidden'] } }),
      grant(name, name, ['user:alice'], { tools: ['chart', 'hidden', 'plain'] }),
    ]),
    grant('maps', 'docs', ['user:bob', 'agent:bot'], { tools: ['m*'] }),
    grant('whole', 'docs', ['user:root']),
  )
  for (const name of ['docs', 'pinned'])
    await eventually(async () => (await read(name, 'alice', 'ui://chart')) === 'read')
})
afterAll(() => stack?.stop())

async function ask(on, subject, method, params, claims?) {
  const [body, { headers }] = modernRequest(method, params)
  return (await stack.post(on, subject, body, { headers, claims })).message
}
async function read(on, subject, uri, claims?) {
  const { result, error } = await ask(on, subject, 'resources/read', { uri }, claims)
  return result?.contents[0].text === `read ${uri}` ? 'read' : error.data.reason
}

test.for(['docs', 'pinned'])("on %s, a tool's grant opens its app and no other resource", async (on) => {
  for (const uri of ['ui://map', 'ui://hidden', 'ui://chart/../map', 'ui://CHART', 'docs://a'])
    expect(await read(on, 'alice', uri)).toBe('whole_route_needed')
  for (const [method, more] of [
    ['resources/read', { URI: 'docs://a' }],
    ['resources/subscribe', {}],
  ])
    expect((await ask(on, 'alice', method, { uri: 'ui://chart', ...more })).error.data.reason).toBe(
      'whole_route_needed',
    )
})

test('an agent needs the tool too, and the whole route reads as before', async () => {
  const bot = { azp: 'bot-client' }
  expect(await read('docs', 'bob', 'ui://map', bot)).toBe('read')
  expect(await read('docs', 'alice', 'ui://chart', bot)).toBe('whole_route_needed')
  expect(await read('docs', 'alice', 'ui://map', bot)).toBe('whole_route_needed')
  for (const uri of ['ui://chart', 'ui://hidden', 'ui://other'])
    expect(await read('docs', 'root', uri)).toBe('read')
})

test('explain agrees with every decision', async () => {
  const items = await eventually(async () => {
    const { items } = await stack.client.decisions({ route: 'default/docs' })
    return items.filter(({ caller }) => caller === 'user:root').length === 3 && items
  })
  for (const { id, reason } of items) {
    const { steps } = await stack.client.explainDecision(id)
    expect(steps.find(({ passed }) => !passed)?.reason ?? 'allowed').toBe(reason)
    expect(steps.map(({ step }) => step)).not.toContain('bridge')
  }
  expect(items).toContainEqual(expect.objectContaining({ caller: 'user:bob', tool: 'map', allowed: true }))
})

test('an app follows its tool, and on a pinned route waits for approval', async () => {
  tools[0] = tool('chart', app('ui://next'))
  for (const on of ['docs', 'pinned']) await ask(on, 'alice', 'tools/list', {})
  await eventually(async () => (await read('docs', 'alice', 'ui://next')) === 'read')
  expect(await read('docs', 'alice', 'ui://chart')).toBe('whole_route_needed')
  const { digest } = await eventually(async () => {
    const { items } = await stack.client.tools('pinned')
    return items.find(({ state }) => state === 'awaiting_approval') ?? false
  })
  for (const uri of ['ui://chart', 'ui://next'])
    expect(await read('pinned', 'alice', uri)).toBe('whole_route_needed')
  await stack.client.approveTools('pinned', [digest], { wait: 'enforced' })
  expect(await read('pinned', 'alice', 'ui://next')).toBe('read')
})
