import { defaultGatewayKey } from '@toolplane/dev-env/boot/boot'
import { freePort } from '@toolplane/dev-env/ports'
import { routePath } from '@toolplane/model'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, named, route } from '../support/manifests.ts'
import { initialize, postMcp, rpc, toolCall } from '../support/mcp-client.ts'
import { agentgatewayBin } from '../support/shared.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

let stack: Stack
let upstream: Awaited<ReturnType<typeof startUpstream>>
beforeAll(async () => {
  stack = await startStack()
  upstream = stack.keep(await startUpstream())
  await stack.apply(
    manifest('GatewayPolicy', defaultGatewayKey, {
      agentClients: { 'helper-client': 'helper' },
      corsOrigins: ['https://app.example.com'],
    }),
    manifest('ToolGateway', 'default/open', {}),
    manifest('GatewayPolicy', 'default/open', { auth: { mode: 'none' } }),
    ...['docs', 'twin'].flatMap((name) => [
      route(name, upstream.url),
      grant(name, name, ['user:alice', 'user:bob', 'agent:helper'], { tools: ['get_doc'] }),
    ]),
    manifest('ToolRoute', 'public', {
      toolGatewayRef: { name: 'open' },
      upstream: { external: { url: upstream.url } },
    }),
  )
})
afterAll(() => stack?.stop())

async function send(method, id, token, url = stack.routeUrl('docs')) {
  const response = await fetch(url, {
    method,
    headers: {
      authorization: `Bearer ${token}`,
      accept: 'application/json, text/event-stream',
      'content-type': 'application/json',
      'mcp-session-id': id,
      'x-test': '1',
    },
    body: method === 'POST' ? JSON.stringify(toolCall('get_doc')) : undefined,
  })
  await response.body?.cancel()
  return response.status
}

const reachedUpstream = () => upstream.requests.splice(0).filter(({ headers }) => headers['x-test']).length

test.for(['POST', 'GET', 'DELETE'])("no one else can %s in a caller's session", async (method) => {
  const { id } = await stack.session('docs', 'alice')
  const bobs = (await stack.session('docs', 'bob')).id
  const [alice, bob] = [await stack.token('alice'), await stack.token('bob')]
  // What the proxy prints in its log.
  const bare = id.slice(0, id.lastIndexOf('.'))
  const attempts = [
    [id, bob],
    [bare, bob],
    [bare, alice],
    [bare + bobs.slice(bobs.lastIndexOf('.')), bob],
    [`${id}, ${bobs}`, bob],
    [id, await stack.token('stranger')],
    [id, await stack.token('alice', { claims: { azp: 'helper-client' } })],
    [id, alice, stack.routeUrl('twin')],
  ]
  reachedUpstream()
  for (const attempt of attempts) expect(await send(method, ...attempt)).toBe(404)
  expect(reachedUpstream()).toBe(0)
  // Her next token, from another client of hers.
  const renewed = await stack.token('alice', { claims: { azp: 'editor' } })
  expect(await send(method, id, renewed)).toBe(method === 'DELETE' ? 204 : 200)
  expect(reachedUpstream()).toBe(1)
})

test('the attempt is in the decision log', async () => {
  const { post } = await stack.session('docs', 'alice')
  const { message } = await post(rpc('ping'), { token: await stack.token('bob') })
  const logged = await eventually(() => stack.client.decision(message.error.data.decisionId))
  expect(logged).toMatchObject({ caller: 'user:bob', reason: 'unknown_session', allowed: false })
})

test('a session stays its own on a bridge that did not see it open, with NATS away', async () => {
  const { id } = await stack.session('docs', 'alice')
  await stack.services.authzBridge.stop()
  await stack.services.authzBridge.start({ NATS_URL: `nats://127.0.0.1:${await freePort()}` })
  await eventually(async () => (await send('POST', id, await stack.token('alice'))) === 200)
  expect(await send('POST', id, await stack.token('bob'))).toBe(404)
  await stack.services.authzBridge.stop()
  await stack.services.authzBridge.start()
  await eventually(() => stack.services.authzBridge.running.leased())
})

test("another replica of the gateway refuses another's session too", async () => {
  const { id } = await stack.session('docs', 'alice')
  const bridge = await stack.addBridge()
  const replica = await stack.addGatewayReplica({ TOOLPLANE_BRIDGE_ADDRESS: bridge.address })
  const url = replica.url + routePath(named('docs'))
  await eventually(
    async () => (await postMcp(url, initialize, { token: await stack.token('bob') })).status === 200,
  )
  expect(await send('POST', id, await stack.token('bob'), url)).toBe(404)
  // The local gateway keeps sessions in memory, and agentgateway in their ids.
  expect(await send('POST', id, await stack.token('alice'), url)).toBe(agentgatewayBin ? 200 : 404)
})

test.for([
  ['public', undefined, 'http://evil.example', 403],
  ['public', undefined, 'null', 403],
  ['public', undefined, 'https://app.example.com', 403],
  ['public', undefined, undefined, 200],
  ['docs', 'alice', 'http://evil.example', 403],
  ['docs', 'alice', 'https://app.example.com', 200],
])('on %s, %s from a page at %s gets %i', async ([name, caller, origin, status]) => {
  const options = { gateway: caller ? undefined : 'default/open', headers: origin && { origin } }
  const answer = await stack.post(name, caller, initialize, options)
  expect([answer.status, answer.message.error?.data.reason]).toEqual([
    status,
    status === 403 ? 'origin_not_allowed' : undefined,
  ])
})
