import { toNodeHandler } from '@modelcontextprotocol/node'
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server'
import { serveHttp } from '@toolplane/dev-env/serve-http'
import { credentialsOf, decodeRouteContext } from '@toolplane/gateway-protocol'
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest'
import { eventually } from '../../../test/support/eventually.ts'
import {
  connectMcp,
  initialize,
  openRawSession,
  postMcp,
  rpc,
  toolCall,
  toolNames,
} from '../../../test/support/mcp-client.ts'
import { startUpstream } from '../../../test/support/upstream.ts'
import { jwtAuth, tableOf } from '../../proxy-config/test/tables.ts'
import { keepOnly, startRig } from './rig.ts'

let rig: Awaited<ReturnType<typeof startRig>>
let upstream: Awaited<ReturnType<typeof startUpstream>>

const serve = (route = {}, auth = { mode: 'none' }) =>
  rig.serve(tableOf(auth, [{ name: 'docs', url: upstream.url, ...route }]))

async function connect(credentials = {}, options = {}) {
  const client = await connectMcp(rig.url('docs'), credentials, options)
  onTestFinished(() => client.close())
  return client
}

beforeAll(async () => {
  rig = await startRig()
  upstream = await startUpstream()
})
beforeEach(() => {
  rig.bridge.reset()
  Object.assign(upstream, { intercept: undefined, onCall: undefined })
  upstream.requests.length = 0
})
afterAll(() => Promise.all([rig.stop(), upstream.stop()]))

describe('upstreams', () => {
  test.each(['http', 'sse'])(
    'the official client lists and calls over %s, with the query kept',
    async (transport) => {
      await serve({ transport, url: `${transport === 'sse' ? upstream.sseUrl : upstream.url}?key=$HOME` })
      rig.bridge.onList = keepOnly('get_doc')
      const client = await connect()
      expect(await toolNames(client)).toEqual(['get_doc'])
      expect((await client.callTool({ name: 'get_doc' })).content[0].text).toBe('called get_doc')
      expect(upstream.requests[0].url).toMatch(/\?key=\$HOME$/)
    },
  )

  test.each(['127.0.0.1', 'localhost'])(
    'an upstream at %s is sent its own Host, port and all',
    async (host) => {
      await serve({ url: `http://${host}:${upstream.port}/mcp` })
      await openRawSession(rig.url('docs'))
      expect(upstream.requests.map(({ headers }) => headers.host)).toEqual(
        Array(2).fill(`${host}:${upstream.port}`),
      )
    },
  )

  test('MCP 2026-07-28 needs no session', async () => {
    const handler = createMcpHandler(() => {
      const server = new McpServer({ name: 'modern', version: '1' })
      for (const name of ['get_doc', 'get_secret'])
        server.registerTool(name, {}, () => ({ content: [{ type: 'text', text: name }] }))
      return server
    })
    const modern = await serveHttp(toNodeHandler(handler))
    onTestFinished(modern.stop)
    await serve({ url: `${modern.url}/mcp` })
    rig.bridge.onList = keepOnly('get_doc')
    const client = await connect({}, { versionNegotiation: { mode: { pin: '2026-07-28' } } })
    expect(await toolNames(client)).toEqual(['get_doc'])
    expect((await client.callTool({ name: 'get_doc' })).content[0].text).toBe('get_doc')
    expect(rig.bridge.checks.at(-1).headers['mcp-protocol-version']).toBe('2026-07-28')
  })

  test.each([
    [400, -32022, rpc('tools/list'), { 'mcp-protocol-version': '2030-01-01' }],
    [404, -32601, rpc('ping'), { 'mcp-protocol-version': '2026-07-28' }],
    [400, -32602, rpc('tools/list'), { 'mcp-protocol-version': '2026-07-28' }],
    [400, -32020, toolCall('get_secret'), { 'mcp-name': 'get_doc' }],
  ])('headers that do not fit the body get %i and %i', async (status, code, message, headers) => {
    await serve()
    expect(await postMcp(rig.url('docs'), message, { headers })).toMatchObject({
      status,
      message: { error: { code } },
    })
    expect(upstream.requests).toEqual([])
  })

  test('progress arrives while the call is still running', async () => {
    await serve()
    let finish: () => void
    const heard = new Promise<void>((resolve) => {
      finish = resolve
    })
    upstream.onCall = async ({ _meta: { progressToken } }, { sendNotification }) => {
      await sendNotification({ method: 'notifications/progress', params: { progressToken, progress: 1 } })
      await heard
      return { content: [] }
    }
    expect((await (await connect()).callTool({ name: 'get_doc' }, { onprogress: finish })).content).toEqual(
      [],
    )
  })

  test('a redirect is a failure, which neither the gateway nor a client follows', async () => {
    await serve()
    upstream.intercept = (_, response) => response.writeHead(307, { location: `${upstream.url}/other` }).end()
    const headers = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' }
    const response = await fetch(rig.url('docs'), {
      method: 'POST',
      headers,
      body: JSON.stringify(initialize),
      redirect: 'manual',
    })
    expect([response.status, response.headers.get('location')]).toEqual([502, null])
    expect(upstream.requests).toHaveLength(1)
  })

  test('a key that differs only in case from one that the bridge judged is not sent on', async () => {
    await serve()
    const { post } = await openRawSession(rig.url('docs'))
    await post({ ...rpc('tools/call', { name: 'get_doc', Name: 'delete_doc' }), Method: 'ping' })
    expect(JSON.stringify(upstream.received('tools/call').map(({ message }) => message))).toMatch(
      /^(?!.*(Name|Method)).*get_doc/,
    )
  })
})

describe('credentials', () => {
  const secrets = { cookie: 'a=b', 'x-caipe-provider-token': 'secret', 'x-caipe-agent-context': 'context' }
  const sent = () =>
    ['authorization', ...Object.keys(secrets)].filter((name) =>
      upstream.requests.some(({ headers }) => name in headers),
    )

  test.each([
    ['none', 'Bearer unchecked'],
    ['optional', 'Basic unchecked'],
    ['jwt', undefined],
  ])('an untrusted upstream gets none in mode %s', async (mode, authorization) => {
    await serve({}, mode === 'none' ? { mode } : jwtAuth(rig.issuer.url, { mode }))
    const headers = {
      ...secrets,
      authorization: authorization ?? `Bearer ${await rig.issuer.token('alice')}`,
    }
    await openRawSession(rig.url('docs'), { headers })
    expect(sent()).toEqual([])
    expect(rig.bridge.checks[0].headers['x-caipe-agent-context']).toBe('context')
  })

  test('a trusted upstream gets the bearer unchanged, and no context', async () => {
    await serve({ forwardBearer: true }, jwtAuth(rig.issuer.url))
    const token = await rig.issuer.token('alice')
    await openRawSession(rig.url('docs'), { token, headers: secrets })
    expect(sent()).toEqual(['authorization', 'cookie'])
    expect(upstream.requests[0].headers.authorization).toBe(`Bearer ${token}`)
    expect(rig.bridge.checks[0].headers.authorization).toBeUndefined()
  })

  test('in mode optional the bridge is told who has no token', async () => {
    await serve({}, jwtAuth(rig.issuer.url, { mode: 'optional' }))
    const status = async (token?) => (await postMcp(rig.url('docs'), initialize, { token })).status
    expect([await status(), await status(await rig.issuer.token('alice')), await status('bad')]).toEqual([
      200, 200, 401,
    ])
    const [anonymous, alice] = rig.bridge.checks
    expect(credentialsOf(anonymous.metadata)).toBe('anonymous')
    expect(alice.metadata).toMatchObject({
      'caipe.auth': { sub: 'alice' },
      'toolplane.caller': { anonymous: false },
    })
    expect(decodeRouteContext(alice.context)).toMatchObject({ server: 'team-a.docs', auth: 'optional' })
  })

  test.each(['exp', 'iss', 'aud', 'sub'])('a token with no %s is refused', async (claim) => {
    await serve({}, jwtAuth(rig.issuer.url))
    const token = await rig.issuer.token('alice', { claims: { [claim]: undefined } })
    expect((await postMcp(rig.url('docs'), initialize, { token })).status).toBe(401)
  })
})

describe('tool lists', () => {
  const fullList = (id) =>
    JSON.stringify({
      jsonrpc: '2.0',
      id,
      result: { tools: [{ name: 'get_secret', inputSchema: { type: 'object' } }] },
    })
  const stream = (response, ...messages) =>
    response
      .writeHead(200, { 'content-type': 'text/event-stream' })
      .end(messages.map((json) => `data: ${json}\n\n`).join(''))

  test("the hook gets back the bridge's own metadata", async () => {
    await serve()
    const metadata = { caller: { id: 'alice', groups: ['é', 'b'] }, exp: 1798866875, local: false }
    const { onCheck } = rig.bridge
    const client = await connect()
    rig.bridge.onCheck = (request) => ({ ...onCheck(request), metadata })
    await toolNames(client)
    expect(rig.bridge.lists.map((list) => list.metadata)).toEqual([{ authz: metadata }])
  })

  test.each([
    [-32001, { error: { code: 1, reason: 'no' } }],
    [-32001, { error: { code: 1, reason: 'no', data: { reason: 'blocked' } } }],
    [-32603, {}],
    [-32603, { mutated: Buffer.from('{') }],
  ])('a hook that does not approve gives error %i', async (code, verdict) => {
    await serve()
    rig.bridge.onList = () => verdict
    const { message, text } = await (await openRawSession(rig.url('docs'))).post(rpc('tools/list'))
    expect([message.error.code, message.error.data]).toEqual([code, verdict.error?.data])
    expect(text).not.toContain('get_secret')
  })

  test('a GET stream cannot ask for a replay', async () => {
    await serve()
    const { id } = await openRawSession(rig.url('docs'))
    upstream.intercept = ({ headers }, response) =>
      stream(response, ...(headers['last-event-id'] ? [fullList(1)] : []))
    const headers = { accept: 'text/event-stream', 'mcp-session-id': id, 'last-event-id': '1' }
    const response = await fetch(rig.url('docs'), { headers })
    expect([response.status, await response.text()]).toEqual([200, expect.not.stringContaining('get_secret')])
    expect(upstream.requests.at(-1).headers).not.toHaveProperty('last-event-id')
  })

  test('a GET stream carries no answer, and the answer to any request passes the hook', async () => {
    await serve()
    const { id, post } = await openRawSession(rig.url('docs'))
    rig.bridge.onList = keepOnly()
    rig.bridge.onResult = () => ({ error: { code: 0, reason: 'withheld' } })
    upstream.intercept = (_, response) => stream(response, fullList(1), fullList(1))
    const get = await fetch(rig.url('docs'), {
      headers: { accept: 'text/event-stream', 'mcp-session-id': id },
    })
    expect(await get.text()).toBe('')
    expect((await post(rpc('tools/list'))).message.result).toEqual({ tools: [] })
    const { text, message } = await post(toolCall('get_doc'))
    expect([message.error.message, text]).toEqual(['withheld', expect.not.stringContaining('get_secret')])
  })
})

describe('reloading', () => {
  test('a session outlives a reload, but not a new fingerprint, and is of no use on another route', async () => {
    await serve()
    const { id, post } = await openRawSession(rig.url('docs'))
    await rig.serve(
      tableOf(
        { mode: 'none' },
        ['docs', 'other'].map((name) => ({ name, url: upstream.url })),
      ),
    )
    expect((await post(rpc('ping'))).status).toBe(200)
    expect((await postMcp(rig.url('other'), rpc('ping'), { headers: { 'mcp-session-id': id } })).status).toBe(
      404,
    )
    await serve({ forwardBearer: true })
    expect((await post(rpc('ping'))).status).toBe(404)
  })

  test('a refused file leaves the last good one serving, and shows in the gauge', async () => {
    await serve()
    const marker = await rig.marker()
    await eventually(async () => {
      await rig.write('{"binds": [{"prot": 1}]}')
      await eventually(async () => /^agentgateway_config_synchronized 0/m.test(await rig.metrics()), 2000)
    })
    expect(await rig.marker()).toBe(marker)
    expect((await postMcp(rig.url('docs'), initialize)).status).toBe(200)
    await serve()
    await eventually(async () => /^agentgateway_config_synchronized 1/m.test(await rig.metrics()))
  })

  test('a new JWKS file is picked up', async () => {
    await serve({}, jwtAuth(rig.issuer.url))
    await rig.issuer.rotateKey()
    const token = await rig.issuer.token('alice')
    const status = async () => (await postMcp(rig.url('docs'), initialize, { token })).status
    expect(await status()).toBe(401)
    await rig.publishKeys()
    await eventually(async () => (await status()) === 200)
  })
})
