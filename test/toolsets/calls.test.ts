import { agentContextHeader } from '@toolplane/model'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { manifest, route } from '../support/manifests.ts'
import { initialize, postMcp, rpc, toolCall, toolNames } from '../support/mcp-client.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'
import {
  addRoute,
  connect,
  defaultUrl,
  modernOnly,
  rawSession,
  startPlainServer,
  text,
  textOf,
} from './support.ts'

let stack: Stack
let docs
let payroll
const longName = `export ${'very '.repeat(20)}long/report`
const aborted: string[] = []

async function onCall({ name, arguments: args, _meta }, { sendNotification, signal }) {
  if (name === 'get_large') return text('é'.repeat(8 * 1024 * 1024))
  if (name === 'get_error') throw Object.assign(new Error('no such page'), { code: -32050 })
  if (name !== 'get_slowly') return text(`called ${name}`)
  await sendNotification({ method: 'notifications/progress', params: { ..._meta, progress: 1 } })
  if (args.wait)
    await new Promise((end) => signal.addEventListener('abort', () => end(aborted.push(args.wait))))
  return text('done')
}

beforeAll(async () => {
  stack = await startStack()
  const tools = ['get_doc', 'get_large', 'get_error', 'get_slowly', 'get_secret', 'delete_doc', longName]
  docs = stack.keep(await startUpstream({ tools, onCall }))
  payroll = stack.keep(await startUpstream({ tools: ['pay'] }))
  await addRoute(stack, 'docs', docs.url, ['user:alice'], { tools: ['get_*', 'export*'] })
  await addRoute(stack, 'payroll', payroll.url, ['user:bob'])
  await stack.apply(route('docs', docs.url, { toolFilter: { deny: ['*_secret'] } }))
})
afterAll(() => stack.stop())

const eras = [
  ['with sessions', {}],
  ['of 2026-07-28', modernOnly],
] as const

test.each(eras)('a client %s lists its own tools with no upstream asked, and calls each', async (_, era) => {
  const before = docs.requests.length
  const alice = await connect(stack, 'user:alice', era)
  const names = await toolNames(alice)
  const short = names.find((name) => !name.startsWith('docs__'))
  expect(names).toEqual(['docs__get_doc', 'docs__get_error', 'docs__get_large', 'docs__get_slowly', short])
  expect(await toolNames(await connect(stack, 'user:bob', era))).toEqual(['payroll__pay'])
  expect(await toolNames(await connect(stack, 'user:nobody', era))).toEqual([])
  expect(docs.requests.slice(before)).toEqual([])

  expect(textOf(await alice.callTool({ name: 'docs__get_doc' }))).toBe('called get_doc')
  expect(textOf(await alice.callTool({ name: short }))).toBe(`called ${longName}`)
  await expect(alice.callTool({ name: 'docs__get_error' })).rejects.toMatchObject({ code: -32050 })
})

test.each(eras)('a client %s gets progress, and its cancellation reaches the server', async (wait, era) => {
  const alice = await connect(stack, 'user:alice', era)
  const ending = new AbortController()
  const onprogress = () => ending.abort()
  await expect(
    alice.callTool({ name: 'docs__get_slowly', arguments: { wait } }, { onprogress, signal: ending.signal }),
  ).rejects.toThrow()
  await eventually(() => aborted.includes(wait))
})

test('a result of 16 MiB arrives whole', async () => {
  const { post } = await rawSession(stack, 'user:alice')
  const { message } = await post(toolCall('docs__get_large'))
  expect(textOf(message.result) === 'é'.repeat(8 * 1024 * 1024)).toBe(true)
})

test('no number is rounded on the way there or back', async () => {
  const url = await startPlainServer(stack, {
    'tools/list': () => '{"tools":[{"name":"echo","inputSchema":{"type":"object"}}]}',
    'tools/call': (body) => `{"content":[],"structuredContent":${/\{"id":\d+\}/.exec(body)}}`,
  })
  await addRoute(stack, 'numbers', url, ['user:carol'])
  const { post } = await rawSession(stack, 'user:carol')
  const params = '{"name":"numbers__echo",\n"arguments":{"id":9007199254740993}}'
  const answer = await post(`{"jsonrpc":"2.0","id":7,"method":"tools/call","params":${params}}`)
  expect(answer.text).toContain('"structuredContent":{"id":9007199254740993}')
})

test('a definition that clients would turn down costs no other tool its place', async () => {
  const tools = [
    { name: 'good', inputSchema: { type: 'object' } },
    { name: 'untyped', inputSchema: {} },
    { name: 'broken', inputSchema: { type: 'string' } },
    { name: 'counts', inputSchema: { type: 'object' }, outputSchema: { type: 'array' } },
  ]
  const url = await startPlainServer(stack, { 'tools/list': () => JSON.stringify({ tools }) })
  await addRoute(stack, 'odd', url, ['user:dave'])
  for (const [, era] of eras)
    expect(await toolNames(await connect(stack, 'user:dave', era))).toEqual([
      'odd__counts',
      'odd__good',
      'odd__untyped',
    ])
})

test("the gateway's refusal is a result that the model can read", async () => {
  const { post } = await rawSession(stack, 'user:alice')
  const { status, message } = await post(toolCall('docs__delete_doc'))
  expect(status).toBe(200)
  expect(message.result).toMatchObject({
    isError: true,
    _meta: { 'toolplane.dev/refusal': { reason: 'no_tool_grant' } },
  })
  expect(textOf(message.result)).toContain("None of the caller's grants covers this tool.")
  expect(docs.calls()).not.toContain('delete_doc')
})

test('a route without a grant receives nothing, and looks like one that does not exist', async () => {
  const { post } = await rawSession(stack, 'user:alice')
  const before = payroll.requests.length
  const answerTo = async (method: string, key: string, name: string) => {
    const answer = await post(rpc(method, { [key]: name }))
    return `${answer.status} ${answer.text.replaceAll(name, 'NAME')}`
  }
  const unknown = await answerTo('tools/call', 'name', 'nowhere__pay')
  expect(unknown).toMatch(/^200 .*Unknown tool: NAME.*"isError":true/)
  for (const name of ['payroll__pay', 'payroll__other', 'docs__get_secret', 'pay', '../x__y'])
    expect(await answerTo('tools/call', 'name', name)).toBe(unknown)
  for (const [method, key, name] of [
    ['prompts/get', 'name', 'ROUTE__hello'],
    ['resources/read', 'uri', 'toolset://ROUTE/file:///a'],
    ['resources/subscribe', 'uri', 'toolset://ROUTE/file:///a'],
  ])
    expect(await answerTo(method, key, name.replace('ROUTE', 'payroll'))).toBe(
      await answerTo(method, key, name.replace('ROUTE', 'nowhere')),
    )
  expect(payroll.requests.slice(before)).toEqual([])
})

test('a route that the Toolset does not hold cannot be called through it', async () => {
  await stack.apply(manifest('Toolset', 'default/narrow', { routes: ['docs'] }))
  const { url } = (await stack.get('Toolset', 'narrow')).status ?? {}
  const { post } = await rawSession(
    stack,
    'user:bob',
    url ?? `${stack.endpoints.gateway}/_toolsets/default/narrow/mcp`,
  )
  expect(textOf((await post(toolCall('payroll__pay'))).message.result)).toContain('Unknown tool')
  expect(payroll.calls()).toEqual([])
})

test("of the client's headers, only those for tracing reach an upstream", async () => {
  const traceparent = `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01`
  const { post } = await rawSession(stack, 'user:alice')
  await post(toolCall('docs__get_doc'), { headers: { traceparent, cookie: 'a=b', 'x-tenant': 'other' } })
  const { headers } = docs.received('tools/call').at(-1)
  expect(headers.traceparent).toContain('a'.repeat(32))
  const own = new RegExp(`^(cookie|x-tenant|x-toolplane-.*|${agentContextHeader})$`)
  expect(Object.keys(headers).filter((name) => own.test(name))).toEqual([])
})

test.each([
  ['2024-11-05', '2024-11-05'],
  ['2025-03-26', '2025-03-26'],
  ['2025-11-25', '2025-11-25'],
  ['1999-01-01', '2025-11-25'],
])('a client that asks for %s is given %s, and so is the server asked', async (asked, given) => {
  const token = await stack.token('user:alice')
  const hello = rpc('initialize', { ...initialize.params, protocolVersion: asked })
  const opened = await postMcp(defaultUrl(stack), hello, { token })
  expect(opened.message.result.protocolVersion).toBe(given)
  const headers = { 'mcp-session-id': opened.headers.get('mcp-session-id') }
  await postMcp(defaultUrl(stack), toolCall('docs__get_doc'), { token, headers })
  expect(docs.received('initialize').at(-1).message.params.protocolVersion).toBe(given)
})

test.each([
  ['text that is not JSON', '{"jsonrpc":', {}, 400],
  ['bytes that are not UTF-8', Uint8Array.of(34, 255, 34), {}, 400],
  ['a batch', [rpc('ping')], {}, 400],
  ['a fractional id', rpc('ping', {}, 1.5), {}, 400],
  [
    'deep nesting',
    `{"jsonrpc":"2.0","id":1,"method":"ping","params":{"a":${'['.repeat(999)}${']'.repeat(999)}}}`,
    {},
    400,
  ],
  ['a body over the limit', rpc('ping', { pad: 'x'.repeat(2 * 1024 * 1024) }), {}, 413],
  ['an unknown revision', rpc('ping'), { 'mcp-protocol-version': '2025-01-01' }, 400],
  ['a modern header on an older body', rpc('tools/list'), { 'mcp-protocol-version': '2026-07-28' }, 400],
  ['another content type', rpc('ping'), { 'content-type': 'text/plain' }, 415],
  ['a call with no name', rpc('tools/call', {}), {}, 200],
  ['an unknown method', rpc('constructor'), {}, 200],
])('%s gets a JSON-RPC error, and the session goes on', async (_, body, headers, status) => {
  const { post } = await rawSession(stack, 'user:alice')
  expect(await post(body, { headers })).toMatchObject({
    status,
    message: { error: { message: expect.any(String) } },
  })
  expect((await post(rpc('ping'))).message.result).toEqual({})
})
