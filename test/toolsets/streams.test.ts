import { tokenLeewaySeconds } from '@toolplane/gateway-protocol'
import { limits } from '@toolplane/model'
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { grant, manifest } from '../support/manifests.ts'
import { postMcp, rpc, toolNames } from '../support/mcp-client.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'
import { addRoute, connect, defaultUrl, modernOnly, openStream, rawSession } from './support.ts'

let stack: Stack
let docs

beforeAll(async () => {
  stack = await startStack()
  docs = stack.keep(await startUpstream())
  await addRoute(stack, 'docs', docs.url, ['user:root'])
})
afterAll(() => stack.stop())

const give = (name: string, tools = ['get_doc']) =>
  stack.apply(grant(name, 'docs', [`user:${name}`], { tools }))
const methodsOf = ({ messages }) => messages.map(({ method }) => method)
const toolsChanged = 'notifications/tools/list_changed'

async function watching(name: string) {
  const session = await rawSession(stack, `user:${name}`)
  await session.post(rpc('tools/list'))
  return { ...session, ...stack.keep(await openStream(defaultUrl(stack), session.credentials)) }
}

test('a 2026-07-28 client hears of the lists that it asked about, and no others', async () => {
  const [client, heard] = [await connect(stack, 'user:cai', modernOnly), []]
  for (const kind of ['tools', 'prompts', 'resources'])
    client.setNotificationHandler(`notifications/${kind}/list_changed`, () => void heard.push(kind))
  await client.listen({ toolsListChanged: true, resourcesListChanged: true })
  await stack.apply(grant('cai', 'docs', ['user:cai']))
  await eventually(() => heard.includes('resources'))
  expect(heard).toEqual(['tools', 'resources'])
  expect(await toolNames(client)).toContain('docs__get_doc')
})

test('a change between two streams is announced on the second', async () => {
  const dee = await watching('dee')
  dee.stop()
  await give('dee')
  const again = stack.keep(await openStream(defaultUrl(stack), dee.credentials))
  await eventually(() => methodsOf(again).includes(toolsChanged))
})

test("a Block ends the caller's stream, and refuses their next request with its reason", async () => {
  const eve = await watching('eve')
  await stack.apply(manifest('Block', 'eve', { subjects: ['user:eve'] }))
  await eve.ended
  expect(await eve.post(rpc('tools/list', {}, 9))).toMatchObject({
    status: 403,
    message: { id: 9, error: { data: { reason: 'blocked' } } },
  })
})

test('a stream ends when its token does', async () => {
  const { id } = await rawSession(stack, 'user:fay')
  const exp = Math.ceil(Date.now() / 1000)
  const token = await stack.token('user:fay', { claims: { exp } })
  // The clock stands in the token's last second, however long the stream takes to open.
  vi.setSystemTime((exp + tokenLeewaySeconds - 1) * 1000)
  onTestFinished(() => void vi.useRealTimers())
  const stream = await openStream(defaultUrl(stack), {
    headers: { authorization: `Bearer ${token}`, 'mcp-session-id': id },
  })
  expect(stream.status).toBe(200)
  await stream.ended
})

test("a client's description of itself, which its sessions keep in memory, is bounded", async () => {
  const listWith = async (pad: object) => {
    const _meta = {
      'io.modelcontextprotocol/protocolVersion': '2026-07-28',
      'io.modelcontextprotocol/clientCapabilities': {},
      ...pad,
    }
    return postMcp(defaultUrl(stack), rpc('tools/list', { _meta }), {
      token: await stack.token('user:zed'),
      headers: { 'mcp-protocol-version': '2026-07-28', 'mcp-method': 'tools/list' },
    })
  }
  const long = 'x'.repeat(limits.clientDescriptionBytes)
  expect((await listWith({ 'example.com/note': long })).status).toBe(200)
  const refused = await listWith({ 'io.modelcontextprotocol/clientInfo': { name: long, version: '1' } })
  expect([refused.status, refused.message.error?.message]).toEqual([
    413,
    expect.stringContaining('clientInfo'),
  ])
})
