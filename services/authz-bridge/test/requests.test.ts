import { authorizationService, extMcpService } from '@toolplane/gateway-protocol'
import { limits } from '@toolplane/model'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { readSharedJson, sharedTest } from '../../../test/support/shared.ts'
import { readMessage } from '../src/request/read-message.ts'
import { toolListReader } from '../src/request/tool-list.ts'
import { honestBodies, unreadableBodies } from './support/bodies.ts'
import { ask, call, routeContext } from './support/gateway.ts'
import { type Rig, startRig } from './support/rig.ts'

let rig: Rig
let server: string
beforeAll(async () => {
  rig = await startRig()
  server = await rig.route(['user:alice caller mcp:$', 'anonymous:caller caller mcp:$'], {
    filter: { deny: ['delete_*'] },
  })
})
afterAll(() => rig?.stop())

describe.each(['jwt', 'optional', 'none'])('with auth mode %s', (auth) => {
  const reason = (body, fields) => rig.reason(server, 'alice', body, { route: { auth }, ...fields })

  test.for(unreadableBodies)('a body %s is refused', async ([, body, fields]) => {
    expect(await reason(body, fields)).toBe('unreadable_request')
  })

  test.for(honestBodies)('%s passes', async ([, body, fields]) => {
    expect(await reason(body, fields)).toBe('allowed')
  })
})

test('a refusal names its reason and its decision', async () => {
  const { code, denied } = await rig.check(server, 'bob', call('read'))
  expect([code, denied.status, denied.headers]).toEqual([7, 403, { 'content-type': 'application/json' }])
  expect(JSON.parse(denied.body)).toEqual({
    jsonrpc: '2.0',
    id: 1,
    error: {
      code: -31403,
      message: expect.stringMatching(
        /^The caller has no grant on this route\. .* ask an administrator .*no_route_grant, decision /,
      ),
      data: { reason: 'no_route_grant', decisionId: expect.stringMatching(/^[0-9a-f]{8}-[0-9a-f]{4}-7/) },
    },
  })
})

test('a filtered tool is unknown, with the id as it was sent, but only to those on the route', async () => {
  const body = '{"id":9007199254740993,"method":"tools/call","params":{"name":"delete_\\"x"}}'
  expect((await rig.check(server, 'alice', body)).denied).toMatchObject({
    status: 400,
    body: '{"jsonrpc":"2.0","id":9007199254740993,"error":{"code":-32602,"message":"Unknown tool: delete_\\"x"}}',
  })
  expect(await rig.reason(server, 'bob', body)).toBe('no_route_grant')
})

test('the route comes from the context alone, and must be current', async () => {
  const reason = (fields) => rig.reason(server, 'alice', call('read'), fields)
  expect(await reason({ path: '/mcp/other/../x?y' })).toBe('allowed')
  expect(await reason({ path: `/mcp/${server}`, context: {} })).toBe('unknown_route')
  expect(await reason({ route: { server: 'other' } })).toBe('unknown_route')
  expect(await reason({ route: { fingerprint: 'old' } })).toBe('stale_config')
})

test('missing claims mean anonymous only where the gateway says so', async () => {
  const metadata = { 'toolplane.caller': { anonymous: true } }
  const reason = (auth, fields) => rig.reason(server, undefined, ask('ping'), { route: { auth }, ...fields })
  expect(await reason('optional', { metadata })).toBe('allowed')
  expect(await reason('optional')).toBe('no_identity')
  expect(await reason('jwt', { metadata })).toBe('no_identity')
})

test('it reports its health', async () => expect(await rig.gateway.health()).toEqual({ serving: true }))

sharedTest("the real proxy's recorded requests are understood", async () => {
  const read = []
  for (const { type, hex } of readSharedJson('recordings/grpc.json')) {
    const bytes = Buffer.from(hex, 'hex')
    if (type.endsWith('McpResponse')) {
      read.push(toolListReader()(extMcpService.checkResponse.requestDeserialize(bytes).result).names)
      continue
    }
    const request = authorizationService.check.requestDeserialize(bytes)
    const { method, tool } = readMessage(request)
    read.push(tool ?? method)
    // They were recorded with a context that holds no fingerprint.
    expect((await rig.gateway.checkBytes(bytes)).message).toBe('unknown_route')
    const { 'mcp-session-id': unsealed, ...headers } = request.headers
    const asked = { ...request, context: routeContext(server) }
    expect((await rig.gateway.check(asked)).message).toBe(unsealed && 'unknown_session')
    const { code } = await rig.gateway.check({ ...asked, headers })
    expect(code).toBe(method.startsWith('tools/') ? 7 : 0)
  }
  const tools = ['get_doc', 'list_docs', 'get_secret', 'delete_doc']
  expect(read).toEqual(['initialize', 'tools/list', tools, 'get_doc', 'GET', 'DELETE'])
})

test('only the task that a result is gets a seal, since a tool may repeat what its caller wrote', async () => {
  const { metadata } = await rig.check(server, 'alice', call('read'))
  const screen = (result) => rig.gateway.screen('tools/call', JSON.stringify(result), metadata)
  const theirs = { taskId: '7' }
  const _meta = { 'io.modelcontextprotocol/related-task': theirs }
  expect(await screen({ content: [], structuredContent: theirs, _meta })).toEqual({ pass: true })
  const { mutated } = await screen({ resultType: 'task', taskId: '8', _meta })
  expect(JSON.parse(mutated)).toEqual({ resultType: 'task', taskId: expect.stringContaining('.'), _meta })
})

test('a result too large to read passes with the id that the upstream gave', async () => {
  const { metadata } = await rig.check(server, 'alice', call('read'))
  const result = JSON.stringify({ taskId: '7', result: 'x'.repeat(limits.probeBytes) })
  expect(Object.keys(await rig.gateway.screen('tasks/get', result, metadata))).toEqual(['pass'])
})
