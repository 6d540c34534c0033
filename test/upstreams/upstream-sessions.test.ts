import { once } from 'node:events'
import { connect as connectHttp2 } from 'node:http2'
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client'
import {
  CreateMessageResultSchema,
  ElicitResultSchema,
  EmptyResultSchema,
  ListRootsResultSchema,
} from '@modelcontextprotocol/sdk/types.js'
import { defaultGatewayKey } from '@toolplane/dev-env/boot/boot'
import { redirectNotice } from '@toolplane/proxy-config'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { putCredential } from '../support/credentials.ts'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { rpc, toolCall } from '../support/mcp-client.ts'
import { isAgentgateway14 } from '../support/proxy.ts'
import { agentgatewayTest } from '../support/shared.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

const routes = ['plain', 'keyed', 'legacy']
const said = { type: 'text', text: 'yes' }

const questions = {
  ping: { params: undefined, schema: EmptyResultSchema, reply: {} },
  'roots/list': {
    params: undefined,
    schema: ListRootsResultSchema,
    reply: { roots: [{ uri: 'file:///a' }] },
  },
  'elicitation/create': {
    params: { message: 'Sure?', requestedSchema: { type: 'object', properties: {} } },
    schema: ElicitResultSchema,
    reply: { action: 'decline' },
  },
  'sampling/createMessage': {
    params: { messages: [{ role: 'user', content: said }], maxTokens: 1 },
    schema: CreateMessageResultSchema,
    reply: { model: 'any', role: 'assistant', content: said },
  },
}

let stack: Stack
let upstream: Awaited<ReturnType<typeof startUpstream>>

beforeAll(async () => {
  stack = await startStack()
  upstream = stack.keep(
    await startUpstream({
      async onCall({ arguments: { method } }, { sendRequest }) {
        const { params, schema } = questions[method]
        const heard = await sendRequest({ method, params }, schema).catch(({ code }) => ({ code }))
        return { content: [], structuredContent: heard }
      },
    }),
  )
  await putCredential(stack, 'key', 'value-of-key')
  await stack.apply(
    manifest('GatewayPolicy', defaultGatewayKey, {
      credentials: [{ name: 'key', file: 'key', namespaces: ['default'], hosts: ['127.0.0.1'] }],
    }),
    manifest('RoutePolicy', 'keyed', { upstreamAuth: { mode: 'credential', credential: 'key' } }),
    ...routes.flatMap((name) => [
      route(name, name === 'legacy' ? upstream.sseUrl : upstream.url),
      grant(name, name, ['user:alice', 'user:bob'], { tools: ['get_doc'] }),
    ]),
  )
})
afterAll(() => stack?.stop())

/** An SSE upstream's requests come on the client's own stream, so this waits for that. */
async function connect(name: string, capabilities = {}) {
  const client = new Client({ name: 'test', version: '1.0.0' }, { capabilities })
  onTestFinished(() => client.close())
  let listening = false
  const transport = new StreamableHTTPClientTransport(new URL(stack.routeUrl(name)), {
    requestInit: { headers: { authorization: `Bearer ${await stack.token('alice')}` } },
    async fetch(url, init) {
      const response = await fetch(url, init)
      listening ||= init.method === 'GET' && response.ok
      return response
    },
  })
  await client.connect(transport)
  await eventually(() => listening)
  const ask = async (method) =>
    (await client.callTool({ name: 'get_doc', arguments: { method } })).structuredContent
  return { client, ask }
}

describe.skipIf(isAgentgateway14()).each(routes)('a server on a %s route', (name) => {
  test('gets the replies of a client that has one tool', async () => {
    const { client, ask } = await connect(name, { roots: {}, elicitation: {}, sampling: {} })
    for (const [method, { reply }] of Object.entries(questions)) {
      if (method !== 'ping') client.setRequestHandler(method, () => reply)
      expect(await ask(method)).toEqual(reply)
    }
  })

  test('hears at once what a client cannot do', async () => {
    const { ask } = await connect(name)
    for (const method of Object.keys(questions).slice(1)) expect(await ask(method)).toEqual({ code: -32601 })
  })
})

test.each(['plain', 'keyed'])('a JSON result of 17 MB arrives on a %s route', async (name) => {
  const { post } = await stack.session(name, 'alice')
  const result = { content: [{ type: 'text', text: 'x'.repeat(17e6) }] }
  onTestFinished(() => void Object.assign(upstream, { intercept: undefined }))
  upstream.intercept = ({ message }, response) =>
    message?.method === 'tools/call' &&
    response
      .writeHead(200, { 'content-type': 'application/json' })
      .end(JSON.stringify({ jsonrpc: '2.0', id: 1, result }))
  expect((await post(toolCall('get_doc'))).message.result.content[0].text).toHaveLength(17e6)
})

test("a keyed route's redirect names its cause too", async () => {
  const { post } = await stack.session('keyed', 'alice')
  onTestFinished(() => void Object.assign(upstream, { intercept: undefined }))
  upstream.intercept = (_, response) => response.writeHead(308, { location: '/mcp/' }).end()
  const { status, headers } = await post(rpc('ping'))
  expect([status, headers.get('proxy-status'), headers.get('location')]).toEqual([502, redirectNotice, null])
})

agentgatewayTest.for(routes)('a client of HTTP/2 opens its stream on a %s route', async (name) => {
  const { id } = await stack.session(name, 'alice')
  const { origin, pathname } = new URL(stack.routeUrl(name))
  const connection = connectHttp2(origin)
  onTestFinished(() => void connection.destroy())
  const authorization = `Bearer ${await stack.token('alice')}`
  const stream = connection.request({
    ':path': pathname,
    authorization,
    accept: 'text/event-stream',
    'mcp-session-id': id,
  })
  expect((await once(stream, 'response'))[0][':status']).toBe(200)
})

test("a reply cannot be sent in another's session", async () => {
  const { post } = await stack.session('plain', 'alice')
  const reply = { jsonrpc: '2.0', id: 'from-bob', result: {} }
  expect((await post(reply, { token: await stack.token('bob') })).status).toBe(404)
  expect(upstream.requests.filter(({ message }) => message?.id === reply.id)).toEqual([])
})

agentgatewayTest.for(['plain', 'keyed'])(
  'the stream of a session on a %s route opens on another replica',
  async (name) => {
    const replica = await stack.addGatewayReplica()
    onTestFinished(replica.stop)
    await eventually(() => replica.agent.running.unready() === undefined)
    const { id } = await stack.session(name, 'alice')
    const statusAs = async (subject) => {
      const authorization = `Bearer ${await stack.token(subject)}`
      const headers = { authorization, accept: 'text/event-stream', 'mcp-session-id': id }
      const { status, body } = await fetch(replica.url + new URL(stack.routeUrl(name)).pathname, { headers })
      await body.cancel()
      return status
    }
    expect([await statusAs('bob'), await statusAs('alice')]).toEqual([404, 200])
  },
)

test.each(['plain', 'legacy'])(
  'after its server restarts, a session on a %s route gets 404',
  async (name) => {
    const { post } = await stack.session(name, 'alice')
    expect((await post(rpc('tools/list'))).status).toBe(200)
    await upstream.stop()
    await upstream.start()
    for (const method of ['tools/list', 'ping']) expect((await post(rpc(method))).status).toBe(404)
    expect((await (await stack.session(name, 'alice')).post(rpc('tools/list'))).status).toBe(200)
  },
)

test('an SSE server that is down is a failure, and not a lost session, to a client that has none', async () => {
  await upstream.stop()
  onTestFinished(upstream.start)
  await expect(stack.session('legacy', 'alice')).rejects.toThrow(/answered 50\d/)
})
