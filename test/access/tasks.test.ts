import { defaultGatewayKey } from '@toolplane/dev-env/boot/boot'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { bothWays, type Through, untilCatalogued } from '../support/both-ways.ts'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { rpc } from '../support/mcp-client.ts'
import { modernRequest, startModernUpstream } from '../support/modern-mcp.ts'
import { type Stack, startStack } from '../support/stack.ts'

let stack: Stack
let through: Through
let upstream: Awaited<ReturnType<typeof startModernUpstream>>

const upstreamId = 'tâche "1"'
const task = { createdAt: '2027-01-01T00:00:00Z', lastUpdatedAt: '2027-01-01T00:00:00Z', ttlMs: 60_000 }
const done = { content: [{ type: 'text', text: 'déjà fait' }], structuredContent: { taskId: 'its own' } }
const answers = {
  'tools/call': () => ({ resultType: 'task', taskId: upstreamId, status: 'working', ...task }),
  'tasks/get': ({ taskId }) => ({
    resultType: 'complete',
    taskId,
    status: 'completed',
    ...task,
    result: done,
  }),
  'tasks/update': () => ({ resultType: 'complete' }),
  'tasks/cancel': () => ({ resultType: 'complete' }),
}
const one = (subject, tools = ['get_doc']) => grant(subject, 'docs', [`user:${subject}`], { tools })

beforeAll(async () => {
  stack = await startStack()
  upstream = stack.keep(await startModernUpstream(answers))
  await stack.apply(
    manifest('GatewayPolicy', defaultGatewayKey, {
      agentClients: { 'bot-client': 'bot' },
      trustedUpstreams: ['*'],
    }),
    ['docs', 'twin', 'moving'].map((name) => route(name, upstream.url)),
    manifest('RoutePolicy', 'twin', { upstreamAuth: { mode: 'header', header: 'X-Own-Token' } }),
    ['twin', 'moving'].map((name) => grant(name, name, ['user:alice'])),
    ['alice', 'bob', 'carol'].map((name) => one(name)),
    grant('whole', 'docs', ['user:root']),
  )
  await untilCatalogued(stack, 'docs')
  through = await bothWays(stack)
})
afterAll(() => stack?.stop())

async function ask(subject, method, params, { on = 'docs', claims = {}, headers = {} } = {}) {
  const [body, own] = modernRequest(method, params)
  return (await stack.post(on, subject, body, { claims, headers: { ...own.headers, ...headers } })).message
}
const start = async (subject, options?) =>
  (await ask(subject, 'tools/call', { name: 'get_doc' }, options)).result.taskId
const refusal = async (subject, taskId, options?) =>
  (await ask(subject, 'tasks/get', { taskId }, options)).error?.data.reason

test('a caller with one tool polls, updates and cancels the task that it started', async () => {
  const taskId = await start('alice')
  expect((await ask('alice', 'tasks/get', { taskId })).result).toMatchObject({ taskId, result: done })
  const inputResponses = { name: { action: 'accept', content: { name: 'é' } } }
  for (const [method, more] of [
    ['tasks/update', { inputResponses }],
    ['tasks/cancel', {}],
  ]) {
    expect((await ask('alice', method, { taskId, ...more })).result).toEqual({ resultType: 'complete' })
    expect(upstream.received(method)).toMatchObject([{ params: { taskId: upstreamId, ...more } }])
  }
})

test("no one else can name it, by its id or by the upstream's, and nor can its caller elsewhere", async () => {
  const taskId = await start('alice')
  const [, seal] = taskId.split('.')
  const another = `${Buffer.from('["get_doc","2"]').toString('base64url')}.${seal}`
  const before = upstream.received('tasks/get').length
  for (const subject of ['bob', 'root']) expect(await refusal(subject, taskId)).toBe('unknown_task')
  for (const subject of ['alice', 'root']) expect(await refusal(subject, '1')).toBe('unknown_task')
  expect(await refusal('alice', another)).toBe('unknown_task')
  expect(await refusal('alice', taskId, { on: 'twin' })).toBe('unknown_task')
  expect(await refusal('alice', taskId, { claims: { azp: 'bot-client' } })).toBe('unknown_task')
  expect(await refusal('mallory', taskId)).toBe('no_route_grant')
  expect((await ask('alice', 'tasks/get', { taskId, TaskID: '2' })).error.data.reason).toBe(
    'unreadable_request',
  )
  expect((await ask('alice', 'tasks/list', {})).error.data.reason).toBe('whole_route_needed')
  expect(upstream.received('tasks/get')).toHaveLength(before)
})

test("nor can anyone listen for it by the upstream's id", async () => {
  const notifications = { toolsListChanged: true, taskIds: [upstreamId] }
  await ask('root', 'subscriptions/listen', { notifications })
  const asked = upstream.received('subscriptions/listen').map(({ params }) => params.notifications)
  expect(asked).toEqual([{ toolsListChanged: true }])
})

test('it lasts while the tool could be called, and is logged and explained as a call of it', async () => {
  const taskId = await start('carol')
  await stack.apply(one('carol', ['delete_doc']))
  const { data } = (await ask('carol', 'tasks/get', { taskId })).error
  const explained = await eventually(() => stack.client.explainDecision(data.decisionId))
  expect(explained).toMatchObject({
    reason: 'no_tool_grant',
    decision: { method: 'tasks/get', tool: 'get_doc' },
  })
  expect(explained.remedy).toMatchObject([{ spec: { tools: ['get_doc'] } }])
  await stack.apply(one('carol'))
  expect(await refusal('carol', taskId)).toBeUndefined()
})

test('it ends with its upstream', async () => {
  const taskId = await start('alice', { on: 'moving' })
  await stack.apply(route('moving', `${upstream.url}/other`))
  expect(await refusal('alice', taskId, { on: 'moving' })).toBe('unknown_task')
})

test("it works where the caller's own header is the upstream's bearer", async () => {
  const options = { on: 'twin', headers: { 'x-own-token': 'own' } }
  await ask('alice', 'tasks/get', { taskId: await start('alice', options) }, options)
  expect(upstream.received('tools/call').at(-1).headers.authorization).toBe('Bearer own')
  expect(upstream.received('tasks/get').at(-1)).toMatchObject({
    params: { taskId: upstreamId },
    headers: { authorization: 'Bearer own' },
  })
})

test('any bridge knows it, in a session too, and after a restart', async () => {
  const taskId = await start('alice')
  const { message } = await through('unleased', 'docs', 'alice').post(rpc('tasks/get', { taskId }))
  expect(message.result.taskId).toBe(taskId)
  await stack.services.authzBridge.stop()
  await stack.services.authzBridge.start()
  await eventually(async () => (await ask('alice', 'tasks/get', { taskId }))?.result?.taskId === taskId)
})
