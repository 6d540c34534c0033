import { once } from 'node:events'
import { request } from 'node:http'
import { Bus } from '@toolplane/events'
import { listMemberSessions } from '@toolplane/events/toolset-sessions'
import { limits } from '@toolplane/model'
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { testLog } from '../support/log.ts'
import { manifest } from '../support/manifests.ts'
import { rpc, toolCall } from '../support/mcp-client.ts'
import { startCommand } from '../support/run-command.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'
import {
  addReplica,
  addRoute,
  connect,
  modernOnly,
  openStream,
  postAt,
  rawSession,
  replicaSettings,
  text,
  textOf,
} from './support.ts'

let stack: Stack
let notes
let second
const cancelled: string[] = []

/** Every call answers with the id of the session that it ran in. */
async function onCall({ name }, { sessionId, signal }) {
  if (name === 'wait')
    await new Promise((end) => signal.addEventListener('abort', () => end(cancelled.push(sessionId))))
  return text(sessionId)
}

beforeAll(async () => {
  stack = await startStack()
  notes = stack.keep(await startUpstream({ tools: ['whoami', 'wait'], onCall }))
  await addRoute(stack, 'notes', notes.url, ['user:alice', 'user:bob'])
  second = await addReplica(stack)
})
afterEach(() => {
  notes.intercept = undefined
})
afterAll(() => stack.stop())

const whoami = toolCall('notes__whoami')
const answered = async (posting) => {
  const { result } = (await posting).message
  expect(result).not.toHaveProperty('isError')
  return textOf(result)
}
const closed = () =>
  notes.requests.filter(({ method }) => method === 'DELETE').map(({ headers }) => headers['mcp-session-id'])

test('with two replicas and one killed, each client keeps one session of its own', async () => {
  const { environment, ...doomed } = await replicaSettings(stack)
  const process = await startCommand(['serve', 'toolset-server'], /"msg":"started"/, {
    ...stack.environment,
    ...environment,
  })
  onTestFinished(() => process.stop('SIGKILL'))
  const clients = await Promise.all(
    ['alice', 'alice', 'bob', 'bob'].map((name) => rawSession(stack, `user:${name}`)),
  )
  await eventually(async () => (await postAt(doomed, clients[0], rpc('ping'))).status === 200)
  const [opened, ended] = [notes.received('initialize').length, closed().length]

  // Two clients make their first calls on both replicas at once, and two only on the one that dies.
  const before = await Promise.all(
    clients.map((client, index) =>
      Promise.all(
        [doomed, index % 2 ? second : doomed, doomed].map((replica) =>
          answered(postAt(replica, client, whoami)),
        ),
      ),
    ),
  )
  const live = () => notes.received('initialize').length - opened - (closed().length - ended)
  await eventually(() => live() === 4)
  await process.stop('SIGKILL')
  const after = await Promise.all(clients.map((client) => answered(postAt(second, client, whoami))))

  expect(before).toEqual(after.map((session) => [session, session, session]))
  expect(new Set(after).size).toBe(4)
  expect(live()).toBe(4)
})

test("a call succeeds when a replica's own session and the one that another replica shared are both gone", async () => {
  const client = await rawSession(stack, 'user:alice')
  const gone = new Set()
  notes.intercept = ({ headers }, response) =>
    gone.has(headers['mcp-session-id']) && Boolean(response.writeHead(404).end())

  gone.add(await answered(client.post(whoami)))
  gone.add(await answered(postAt(second, client, whoami)))
  expect(gone.size).toBe(2)
  expect(gone).not.toContain(await answered(client.post(whoami)))
})

test('a session serves no other caller and no other Toolset, and nor does one that was altered', async () => {
  await stack.apply(manifest('Toolset', 'default/other', { routes: ['notes'] }))
  const [alice, bob] = [await rawSession(stack, 'user:alice'), await rawSession(stack, 'user:bob')]
  const own = await answered(alice.post(whoami))
  // A call waits only briefly for its session's stream to open.
  await eventually(() =>
    notes.requests.some(({ method, headers }) => method === 'GET' && headers['mcp-session-id'] === own),
  )
  const before = notes.requests.length
  const as = (id: string) => ({ headers: { 'mcp-session-id': id } })
  const spliced = `${bob.id.split('.')[0]}.${alice.id.split('.')[1]}`
  for (const id of [alice.id, spliced, 'x', '.']) expect((await bob.post(whoami, as(id))).status).toBe(404)
  const elsewhere = { ...second, url: second.url.replace(/mcp$/, '_toolsets/default/other/mcp') }
  expect((await postAt(elsewhere, alice, whoami)).status).toBe(404)
  const headers = { ...bob.credentials.headers, ...as(alice.id).headers }
  for (const method of ['GET', 'DELETE'])
    expect((await fetch(second.url, { method, headers: { ...headers, ...second.headers } })).status).toBe(404)
  expect(notes.requests.slice(before)).toEqual([])
  expect(await answered(alice.post(whoami))).toBe(own)
})

test('a client without sessions keeps one with an older server, apart from other callers', async () => {
  const sessionOf = async (subject: string) =>
    textOf(await (await connect(stack, subject, modernOnly)).callTool({ name: 'notes__whoami' }))
  const first = await sessionOf('user:alice')
  expect(await sessionOf('user:alice')).toBe(first)
  expect(await sessionOf('user:bob')).not.toBe(first)
})

test("DELETE on any replica closes the client's sessions and its stream, and the id is dead", async () => {
  const alice = await rawSession(stack, 'user:alice')
  const session = await answered(postAt(second, alice, whoami))
  const stream = await openStream(second.url, {
    headers: { ...second.headers, ...alice.credentials.headers },
  })
  expect((await alice.end()).status).toBe(200)
  expect(closed()).toContain(session)
  await stream.ended
  expect((await alice.post(whoami)).status).toBe(404)
  expect((await postAt(second, alice, whoami)).status).toBe(404)
})

test.each([404, 400])(
  'a session that a server has forgotten, and answers %i in, is opened again once',
  async (status) => {
    const alice = await rawSession(stack, 'user:alice')
    const old = await answered(alice.post(whoami))
    await answered(postAt(second, alice, whoami))
    notes.intercept = ({ headers }, response) =>
      headers['mcp-session-id'] === old && !!response.writeHead(status).end()
    const renewed = await Promise.all([answered(alice.post(whoami)), answered(alice.post(whoami))])
    expect(renewed[0]).not.toBe(old)
    expect([renewed[1], await answered(postAt(second, alice, whoami))]).toEqual([renewed[0], renewed[0]])
  },
)

test.each([
  ['answers 404', (response) => response.writeHead(404).end()],
  ['answers 400', (response) => response.writeHead(400).end()],
  ['answers 500', (response) => response.writeHead(500).end('<h1>key=secret</h1>')],
  ['hangs up', (response) => response.destroy()],
  ['ends its stream', (response) => response.writeHead(200, { 'content-type': 'text/event-stream' }).end()],
])('a call is not sent again when its server %s, and the session is kept', async (_, fail) => {
  const alice = await rawSession(stack, 'user:alice')
  const session = await answered(alice.post(whoami))
  const before = notes.calls().length
  notes.intercept = ({ message }, response) => message?.method === 'tools/call' && !!fail(response)
  const { status, message, text: body } = await alice.post(whoami)
  expect([status, message.result?.isError ?? !!message.error]).toEqual([200, true])
  expect(body).not.toContain('secret')
  expect(notes.calls().length).toBe(before + 1)
  notes.intercept = undefined
  expect(await answered(alice.post(whoami))).toBe(session)
})

test("a cancellation at another replica reaches the server, and another client's does not", async () => {
  const [alice, again] = [await rawSession(stack, 'user:alice'), await rawSession(stack, 'user:alice')]
  const sessions = [await answered(alice.post(whoami)), await answered(again.post(whoami))]
  const before = notes.calls().length
  const calls = [alice, again].map((client) => client.post(toolCall('notes__wait')))
  await eventually(() => notes.calls().length === before + 2)
  const cancel = { jsonrpc: '2.0', method: 'notifications/cancelled', params: { requestId: 1 } }
  for (const [index, client] of [alice, again].entries()) {
    await postAt(second, client, cancel)
    expect((await calls[index]).message).toBeUndefined()
    await eventually(() => expect(cancelled).toEqual(sessions.slice(0, index + 1)))
  }
})

test('large bodies that one caller leaves unfinished crowd out only that caller', async () => {
  const [gil, hal] = [await rawSession(stack, 'user:gil'), await rawSession(stack, 'user:hal')]
  const headers = {
    ...second.headers,
    ...gil.credentials.headers,
    accept: 'application/json, text/event-stream',
    'content-type': 'application/json',
  }
  const body = Buffer.alloc(limits.mcpBodyBytes, ' ')
  const unfinished = Array.from({ length: limits.toolsetBytesPerCaller / body.length + 2 }, () => {
    const sending = request(second.url, { method: 'POST', headers }).on('error', () => {})
    sending.write(body)
    return sending
  })
  const large = rpc('ping', { pad: 'x'.repeat(2 * limits.smallBodyBytes) })
  const [refused] = await Promise.any(unfinished.map((sending) => once(sending, 'response')))
  expect(refused.statusCode).toBe(429)
  expect((await postAt(second, hal, large)).status).toBe(200)
  for (const sending of unfinished) sending.destroy()
  const largest = rpc('ping', { pad: 'x'.repeat(body.length - 100) })
  await eventually(async () => (await postAt(second, gil, largest)).status === 200)
})

test('a replica that stops ends its streams at once, and finishes its calls', async () => {
  const [leaving, alice] = [await addReplica(stack), await rawSession(stack, 'user:alice')]
  const stream = await openStream(leaving.url, {
    headers: { ...leaving.headers, ...alice.credentials.headers },
  })
  const before = notes.calls().length
  notes.intercept = async ({ message }) => void (message?.method === 'tools/call' && (await stream.ended))
  const call = answered(postAt(leaving, alice, whoami))
  await eventually(() => notes.calls().length > before)
  await leaving.service.stop()
  expect(await call).toBe(await answered(alice.post(whoami)))
})

test('with NATS down, old and new clients call and list, and a session begun then is shared afterwards', async () => {
  const old = await rawSession(stack, 'user:alice')
  const session = await answered(postAt(second, old, whoami))
  await stack.servers.nats.stop()
  await eventually(() => !second.service.running.leased())
  const fresh = await rawSession(stack, 'user:bob')
  const begun = await answered(postAt(second, fresh, whoami))
  expect(await answered(postAt(second, old, whoami))).toBe(session)
  expect(await answered(postAt(second, fresh, whoami))).toBe(begun)
  const { tools } = (await postAt(second, fresh, rpc('tools/list'))).message.result
  expect(tools.map(({ name }) => name).sort()).toEqual(['notes__wait', 'notes__whoami'])

  await stack.servers.nats.start()
  await stack.ready()
  const bus = new Bus({ NATS_URL: [stack.endpoints.nats], NATS_REPLICAS: 1 }, testLog)
  onTestFinished(() => bus.close())
  const [, clientKey] = fresh.id.split('.')
  await eventually(async () => (await listMemberSessions(bus, clientKey)).length === 1)
  const third = await addReplica(stack)
  expect(await answered(postAt(third, fresh, whoami))).toBe(begun)
})
