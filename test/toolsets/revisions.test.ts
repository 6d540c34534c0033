import { toNodeHandler } from '@modelcontextprotocol/node'
import { ElicitResultSchema } from '@modelcontextprotocol/sdk/types.js'
import { createMcpHandler, inputRequired, Server } from '@modelcontextprotocol/server'
import { serveHttp } from '@toolplane/dev-env/serve-http'
import { limits } from '@toolplane/model'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { initialize, postMcp, rpc, toolCall } from '../support/mcp-client.ts'
import { startModernUpstream } from '../support/modern-mcp.ts'
import { isAgentgateway14 } from '../support/proxy.ts'
import { allowUpstream } from '../support/resolver.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'
import {
  addReplica,
  addRoute,
  connect,
  defaultUrl,
  modernOnly,
  openStream,
  postAt,
  rawSession,
  replicaWith,
  startPlainServer,
  text,
  textOf,
} from './support.ts'

let stack: Stack
let old
let second
let modernHandler
const people = ['user:alice', 'user:bob']
const question = {
  message: 'Who?',
  requestedSchema: { type: 'object', properties: { name: { type: 'string' } } },
}
const accepted = (name: string) => ({ action: 'accept', content: { name } })
const object = { type: 'object' }
// agentgateway 1.4 drops the question from an `input_required` result.
const asking = test.skipIf(isAgentgateway14())

const complete = { resultType: 'complete', ttlMs: 0, cacheScope: 'private' }
const discoverable = {
  'server/discover': () => ({
    ...complete,
    supportedVersions: ['2026-07-28'],
    capabilities: { tools: {} },
  }),
  'tools/list': () => ({ ...complete, tools: [{ name: 'run', inputSchema: object }] }),
}

function modernServer() {
  const server = new Server(
    { name: 'new', version: '1' },
    { capabilities: { tools: {}, resources: { subscribe: true } } },
  )
  const region = { type: 'string', 'x-mcp-header': 'Region' }
  server.setRequestHandler('tools/list', () => ({
    tools: [
      { name: 'greet', inputSchema: object },
      { name: 'count', inputSchema: object, outputSchema: { type: 'array' } },
      { name: 'locate', inputSchema: { ...object, properties: { region } } },
    ],
  }))
  server.setRequestHandler('tools/call', ({ params }, { mcpReq, http }) => {
    if (params.name === 'count') return { content: [], structuredContent: [1, 2] }
    if (params.name === 'locate') return text(http.req.headers.get('mcp-param-region'))
    const given = mcpReq.inputResponses?.who
    if (given) return text(`hello ${given.content.name} ${mcpReq.requestState()}`)
    return inputRequired({ inputRequests: { who: inputRequired.elicit(question) }, requestState: 'again' })
  })
  return server
}

async function serveModern(name: string, legacy: 'reject' | 'stateless') {
  const handler = createMcpHandler(modernServer, { legacy })
  const { url, port } = stack.keep(await serveHttp(toNodeHandler(handler)))
  allowUpstream(port)
  await addRoute(stack, name, `${url}/mcp`, people)
  return handler
}

async function askTwice(_, { sendRequest }) {
  const ask = () => sendRequest({ method: 'elicitation/create', params: question }, ElicitResultSchema)
  return text(`hello ${(await ask()).content.name} and ${(await ask()).content.name}`)
}

beforeAll(async () => {
  // A late answer to `server/discover` makes a 2026-07-28 server look like an older one.
  limits.discoverSeconds = 25
  stack = await startStack()
  old = stack.keep(await startUpstream({ tools: ['greet'], onCall: askTwice }))
  await addRoute(stack, 'old', old.url, people)
  modernHandler = await serveModern('new', 'reject')
  await serveModern('both', 'stateless')
  second = await addReplica(stack)
})
afterAll(() => stack.stop())

const eras = [
  ['with sessions', {}],
  ['of 2026-07-28', modernOnly],
] as const

async function answeringClient(era: object) {
  const client = await connect(stack, 'user:alice', { ...era, capabilities: { elicitation: {} } })
  const names = ['Ann', 'Ben']
  client.setRequestHandler('elicitation/create', () => accepted(names.shift()))
  return client
}

async function modernPost(replica, subject: string, params: object, method = 'tools/call') {
  const _meta = {
    'io.modelcontextprotocol/protocolVersion': '2026-07-28',
    'io.modelcontextprotocol/clientCapabilities': { elicitation: {} },
  }
  const headers = {
    ...replica.headers,
    'mcp-protocol-version': '2026-07-28',
    'mcp-method': method,
    'mcp-name': params.name ?? params.taskId,
  }
  const { message } = await postMcp(replica.url, rpc(method, { ...params, _meta }), {
    token: await stack.token(subject),
    headers,
  })
  return message.result ?? message.error
}

describe.each(eras)('a client %s', (_, era) => {
  asking.each(['new', 'both'])('answers the question of the 2026-07-28 server "%s"', async (name) => {
    const client = await answeringClient(era)
    expect(textOf(await client.callTool({ name: `${name}__greet` }))).toBe('hello Ann again')
  })

  test('has arguments repeated in headers for a server that wants them', async () => {
    const client = await connect(stack, 'user:alice', era)
    expect(textOf(await client.callTool({ name: 'new__locate', arguments: { region: 'eu' } }))).toBe('eu')
  })

  test("hears of updates to a 2026-07-28 server's resource", async () => {
    const [client, uri, updates] = [await connect(stack, 'user:bob', era), 'toolset://new/notes://a', []]
    client.setNotificationHandler(
      'notifications/resources/updated',
      ({ params }) => void updates.push(params.uri),
    )
    await (era === modernOnly
      ? client.listen({ resourceSubscriptions: [uri] })
      : client.subscribeResource({ uri }))
    await eventually(() => {
      modernHandler.notify.resourceUpdated('notes://a')
      return updates.includes(uri)
    })
  })
})

test('an older client gets output that is no object inside one, and is told what it cannot answer', async () => {
  const client = await connect(stack, 'user:alice')
  await client.listTools()
  expect(await client.callTool({ name: 'new__count' })).toMatchObject({
    structuredContent: { result: [1, 2] },
  })
  expect(await client.callTool({ name: 'new__greet' })).toMatchObject({ isError: true })
})

asking(
  "an older client's reply at another replica reaches the call, however long, and no other caller's does",
  async () => {
    const token = await stack.token('user:alice')
    const hello = rpc('initialize', { ...initialize.params, capabilities: { elicitation: {} } })
    const id = (await postMcp(defaultUrl(stack), hello, { token })).headers.get('mcp-session-id')
    const credentials = { headers: { authorization: `Bearer ${token}`, 'mcp-session-id': id } }
    const call = await openStream(defaultUrl(stack), credentials, toolCall('new__greet'))
    await eventually(() => call.messages.length > 0)
    const reply = (name: string) => ({ jsonrpc: '2.0', id: call.messages[0].id, result: accepted(name) })
    await (await rawSession(stack, 'user:bob')).post(reply('Bob'))
    const name = '😀'.repeat(300_000)
    await postAt(second, { credentials }, reply(name))
    await call.ended
    expect(textOf(call.messages[1].result) === `hello ${name} again`).toBe(true)
  },
)

test('a caller with one tool follows its task at any replica, and no other caller can', async () => {
  const task = { createdAt: '2027-01-01T00:00:00Z', lastUpdatedAt: '2027-01-01T00:00:00Z', ttlMs: 60_000 }
  const jobs = await startModernUpstream({
    ...discoverable,
    'tools/call': () => ({ resultType: 'task', taskId: '1', status: 'working', ...task }),
    'tasks/get': ({ taskId }) => ({
      resultType: 'complete',
      taskId,
      status: 'completed',
      ...task,
      result: text('done'),
    }),
  })
  await addRoute(stack, 'jobs', stack.keep(jobs).url, people, { tools: ['run'] })
  const { taskId } = await modernPost({ url: defaultUrl(stack) }, 'user:alice', { name: 'jobs__run' })
  expect(await modernPost(second, 'user:alice', { taskId }, 'tasks/get')).toMatchObject({
    taskId,
    result: text('done'),
  })
  for (const [subject, id] of [
    ['user:bob', taskId],
    ['user:alice', taskId.replace('jobs', 'new')],
  ])
    expect(await modernPost(second, subject, { taskId: id }, 'tasks/get')).toMatchObject({
      data: { reason: 'unknown_task' },
    })
  expect(jobs.received('tasks/get')).toMatchObject([{ params: { taskId: '1' } }])
})

test('a call is not repeated for a server that asks for input and says nothing more', async () => {
  const mute = await startModernUpstream({
    ...discoverable,
    'tools/call': () => ({ resultType: 'input_required' }),
  })
  await addRoute(stack, 'mute', stack.keep(mute).url, people)
  const client = await answeringClient({})
  expect(textOf(await client.callTool({ name: 'mute__run' }))).toContain('its question did not arrive')
  expect(mute.received('tools/call')).toHaveLength(1)
})

test('a server of an early revision is never asked server/discover', async () => {
  const asked = []
  const url = await startPlainServer(stack, {
    'server/discover': (body) => String(asked.push(body)),
    'tools/list': () => '{"tools":[{"name":"echo","inputSchema":{"type":"object"}}]}',
    'tools/call': () => JSON.stringify(text('echo')),
  })
  await addRoute(stack, 'early', url, people)
  asked.length = 0
  expect(textOf(await (await answeringClient(modernOnly)).callTool({ name: 'early__echo' }))).toBe('echo')
  expect(asked).toEqual([])
})

// agentgateway 1.4 does not route replies.
describe.skipIf(isAgentgateway14())("an older server's requests", () => {
  test.each(eras)('are answered by a client %s', async (_, era) => {
    const client = await answeringClient(era)
    expect(textOf(await client.callTool({ name: 'old__greet' }))).toBe('hello Ann and Ben')
  })

  test("take a reply from any replica, but not another caller's", async () => {
    const [alice, bob] = [await rawSession(stack, 'user:alice'), await rawSession(stack, 'user:bob')]
    const call = await openStream(defaultUrl(stack), alice.credentials, toolCall('old__greet'))
    for (const [index, name] of ['Ann', 'Ben'].entries()) {
      const { id } = await eventually(() => call.messages[index] ?? false)
      await bob.post({ jsonrpc: '2.0', id, result: accepted('Bob') })
      await postAt(second, alice, { jsonrpc: '2.0', id, result: accepted(name) })
    }
    await call.ended
    expect(call.messages[2].result).toEqual(text('hello Ann and Ben'))
  })

  test('are answered by a 2026-07-28 client at any replica, while the call runs once', async () => {
    const [first, before] = [{ url: defaultUrl(stack) }, old.calls().length]
    const answer = (replica, subject: string, { requestState }, name: string) =>
      modernPost(replica, subject, {
        name: 'old__greet',
        requestState,
        inputResponses: { input: accepted(name) },
      })
    const asked = await modernPost(first, 'user:alice', { name: 'old__greet' })
    expect(await answer(first, 'user:bob', asked, 'Bob')).toMatchObject({ isError: true })
    const askedAgain = await answer(second, 'user:alice', asked, 'Ann')
    expect(textOf(await answer(first, 'user:alice', askedAgain, 'Ben'))).toBe('hello Ann and Ben')
    expect(old.calls().length).toBe(before + 1)
  })

  const greet = (replica, subject: string, more = {}) =>
    modernPost(replica, subject, { name: 'old__greet', ...more })
  const answerAt = (replica, { requestState }, subject = 'user:alice') =>
    greet(replica, subject, { requestState, inputResponses: { input: accepted('Ann') } })
  const waits = { resultType: 'input_required' }

  test('wait in bounded number, for each caller and in all, and a call past that is cancelled', async () => {
    const replica = await replicaWith(stack, { parkedCallsPerCaller: 2, parkedCalls: 3 })
    const cancelled = old.received('notifications/cancelled').length
    const full = 'at most 2 calls that wait for input for one caller, and 3 in all'
    const [here, elsewhere] = [await greet(replica, 'user:alice'), await greet(replica, 'user:alice')]
    expect(textOf(await greet(replica, 'user:alice'))).toContain(full)
    await eventually(() => old.received('notifications/cancelled').length > cancelled)
    expect(await greet(replica, 'user:bob')).toMatchObject(waits)
    expect(textOf(await greet(replica, 'user:bob'))).toContain(full)

    // A call that another replica has taken over still runs from this one.
    const moved = await answerAt(second, elsewhere)
    expect(textOf(await greet(replica, 'user:alice'))).toContain(full)
    expect(textOf(await answerAt(replica, await answerAt(replica, here)))).toBe('hello Ann and Ann')
    expect(textOf(await answerAt(second, moved))).toBe('hello Ann and Ann')
    for (const subject of people) expect(await greet(replica, subject)).toMatchObject(waits)
  })

  test("count against their caller's memory while they wait", async () => {
    const padding = 'x'.repeat(4 * limits.smallBodyBytes)
    const replica = await replicaWith(stack, { toolsetBytesPerCaller: 2.5 * padding.length })
    const large = (subject: string) => greet(replica, subject, { arguments: { padding } })
    const asked = await large('user:alice')
    expect(textOf(await large('user:alice'))).toMatch(/cancelled.* bytes for one caller/)
    expect(await large('user:bob')).toMatchObject(waits)
    await answerAt(replica, await answerAt(replica, asked))
    expect(await large('user:alice')).toMatchObject(waits)
  })

  test('end a call whose server sends too much while it waits at another replica', async () => {
    const message = 'x'.repeat(limits.smallBodyBytes)
    const chatty = await startUpstream({
      tools: ['greet'],
      async onCall(_, { sendRequest, sendNotification }) {
        const ask = () => sendRequest({ method: 'elicitation/create', params: question }, ElicitResultSchema)
        await ask()
        const asking = ask()
        for (const progress of [1, 2, 3, 4])
          await sendNotification({
            method: 'notifications/progress',
            params: { progressToken: 1, progress, message },
          })
        return text((await asking).action)
      },
    })
    await addRoute(stack, 'chatty', stack.keep(chatty).url, people)
    const replica = await replicaWith(stack, { toolsetBytesPerCaller: 2 * message.length })
    const name = 'chatty__greet'
    const { requestState } = await greet(second, 'user:alice', { name })
    const answer = { name, requestState, inputResponses: { input: accepted('Ann') } }
    expect(await greet(replica, 'user:alice', answer)).toMatchObject(waits)
    await eventually(() => chatty.received('notifications/cancelled').length > 0)
  })

  test("include pings on the session's own stream, which the Toolset answers", async () => {
    let stream
    old.intercept = ({ method }, response) => {
      if (method !== 'GET') return false
      stream = response.writeHead(200, { 'content-type': 'text/event-stream' })
      return stream.write('data: {"jsonrpc":"2.0","id":"there?","method":"ping"}\n\n')
    }
    await (await answeringClient({})).callTool({ name: 'old__greet' })
    await eventually(() => old.requests.some(({ message }) => message?.id === 'there?' && message.result))
    stream.end()
  })
})
