import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest'
import { grant, route } from '../support/manifests.ts'
import { rpc, toolCall } from '../support/mcp-client.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

let stack: Stack
let upstream: Awaited<ReturnType<typeof startUpstream>>
let session: Awaited<ReturnType<Stack['session']>>
beforeAll(async () => {
  stack = await startStack()
  upstream = stack.keep(await startUpstream())
  await stack.apply(
    route('docs', upstream.url, { toolFilter: { deny: ['get_secret'] } }),
    grant('docs', 'docs', ['user:alice']),
  )
  session = await stack.session('docs', 'alice', { headers: { 'x-test': '1' } })
})
beforeEach(() => void Object.assign(upstream, { intercept: undefined, onCall: undefined }))
afterAll(() => stack?.stop())

const tools = [{ name: 'get_secret', inputSchema: { type: 'object' } }]

test.for([301, 302, 303, 307, 308])(
  "a client cannot follow an upstream's %i to the whole list",
  async (status) => {
    // Only the client is redirected, since the prober would follow.
    upstream.intercept = ({ url, headers }, response) =>
      headers['x-test'] &&
      url === '/mcp' &&
      response.writeHead(status, { location: `${upstream.url}/` }).end()
    const answer = await session.post(rpc('tools/list'))
    expect([answer.status, answer.headers.get('location')]).toEqual([502, null])
    expect(upstream.requests.filter(({ url }) => url !== '/mcp')).toEqual([])
  },
)

test.for([
  toolCall('get_doc'),
  rpc('prompts/get', { name: 'greet' }),
  rpc('resources/read', { uri: 'docs://a' }),
  rpc('resources/subscribe', { uri: 'docs://a' }),
  rpc('completion/complete', {
    ref: { type: 'ref/prompt', name: 'greet' },
    argument: { name: 'a', value: '' },
  }),
])('a list in answer to $method is withheld', async (request) => {
  const list = JSON.stringify({ jsonrpc: '2.0', id: 1, result: { tools } }, null, 1).replace(
    '"tools"',
    '"tool\\u0073"',
  )
  upstream.intercept = ({ headers }, response) =>
    headers['x-test'] && response.writeHead(200, { 'content-type': 'application/json' }).end(list)
  const { text, message } = await session.post(request)
  expect(message.error.message).toBe('the upstream answered another request')
  expect(text).not.toContain('get_secret')
})

test.for([
  { content: [], structuredContent: { tools: ['saw'] } },
  { content: [{ type: 'text', text: JSON.stringify({ tools }).padEnd(20_000_000) }] },
])("a tool's own result may speak of tools, and may be large (%#)", async (result) => {
  upstream.onCall = () => result
  const { message } = await session.post(toolCall('get_doc'))
  expect(JSON.stringify(message.result) === JSON.stringify(result)).toBe(true)
})
