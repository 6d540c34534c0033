import { limits } from '@toolplane/model'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { bothWays, type Through, untilCatalogued, ways } from '../support/both-ways.ts'
import { eventually } from '../support/eventually.ts'
import { grant, route } from '../support/manifests.ts'
import { initialize, rpc, toolCall } from '../support/mcp-client.ts'
import { modernRequest, startModernUpstream } from '../support/modern-mcp.ts'
import { type Stack, startStack } from '../support/stack.ts'

let stack: Stack
let through: Through
let upstream: Awaited<ReturnType<typeof startModernUpstream>>
beforeAll(async () => {
  stack = await startStack()
  upstream = stack.keep(await startModernUpstream())
  await stack.apply(
    route('docs', upstream.url, { toolFilter: { deny: ['get_secret'] } }),
    grant('one', 'docs', ['user:alice'], { tools: ['get_doc'] }),
    grant('whole', 'docs', ['user:root']),
  )
  await untilCatalogued(stack, 'docs')
  through = await bothWays(stack)
})
afterAll(() => stack?.stop())

const lists = [
  ['prompts/list', 'prompts'],
  ['resources/list', 'resources'],
  ['resources/templates/list', 'resourceTemplates'],
]

const post = (subject, method, params = {}) => stack.post('docs', subject, ...modernRequest(method, params))

describe('what a client asks as it starts', () => {
  test.for(lists)('%s is empty for one tool, and whole for the whole route', async ([method, field]) => {
    const session = await stack.session('docs', 'alice')
    expect((await session.post(rpc(method, {}, 'a'))).message).toEqual({
      jsonrpc: '2.0',
      id: 'a',
      result: { [field]: [] },
    })
    expect((await post('alice', method)).message.result).toEqual({
      [field]: [],
      resultType: 'complete',
      ttlMs: 0,
      cacheScope: 'private',
    })
    // The prober asks too, with no params.
    expect(upstream.received(method).filter(({ params }) => params)).toEqual([])
    expect((await post('root', method)).message.result[field]).toHaveLength(1)
    expect((await post('mallory', method)).message.error.data.reason).toBe('no_route_grant')
  })

  test('only the whole route switches logging on', async () => {
    for (const [subject, told] of [
      ['alice', 0],
      ['root', 1],
    ]) {
      const { post } = await stack.session('docs', subject)
      expect((await post(rpc('logging/setLevel', { level: 'debug' }))).message.result).toEqual({})
      expect(upstream.received('logging/setLevel')).toHaveLength(told)
    }
  })

  test.for(ways)('the official client takes the answers of a %s bridge', async (way) => {
    const client = await through(way, 'docs', 'alice').client()
    expect(await client.setLoggingLevel('debug')).toEqual({})
    expect(await client.listPrompts()).toEqual({ prompts: [] })
    expect(await client.listResourceTemplates()).toEqual({ resourceTemplates: [] })
  })

  test('one tool is enough to hear list changes, but not to subscribe', async () => {
    const listen = (subject, notifications) => post(subject, 'subscriptions/listen', { notifications })
    const heard = await listen('alice', { toolsListChanged: true, resourceSubscriptions: [] })
    expect(heard.text).toContain('notifications/tools/list_changed')
    for (const more of [{ resourceSubscriptions: ['docs://a'] }, { taskIds: ['1'] }]) {
      const { message } = await listen('alice', { toolsListChanged: true, ...more })
      expect(message.error.data.reason).toBe('whole_route_needed')
      const explained = await eventually(() => stack.client.explainDecision(message.error.data.decisionId))
      expect(explained.steps.at(-1)).toMatchObject({ step: 'tool-grant', passed: false })
    }
    expect((await listen('root', { resourceSubscriptions: ['docs://a'] })).status).toBe(200)
  })

  test("a list in place of a listen's filter is refused, since the proxy reads it by position", async () => {
    const before = upstream.received('subscriptions/listen').length
    const notifications = [true, true, true, ['docs://a']]
    const { message } = await post('alice', 'subscriptions/listen', { notifications })
    expect(upstream.received('subscriptions/listen').slice(before)).toEqual([])
    expect(message.error.data.reason).toBe('unreadable_request')
  })

  test('it is logged as allowed, explained so, and uses no grant', async () => {
    await stack.apply(
      grant('idle', 'docs', ['user:idle']),
      grant('idler', 'docs', ['user:idler'], { tools: ['get_doc'] }),
    )
    const since = new Date().toISOString()
    for (const subject of ['idle', 'idler']) {
      for (const [method] of lists) await post(subject, method)
      await post(subject, 'subscriptions/listen', { notifications: { toolsListChanged: true } })
      await (await stack.session('docs', subject)).post(rpc('logging/setLevel', { level: 'info' }))
    }
    const logged = await eventually(async () => {
      const { items } = await stack.client.decisions({ caller: 'user:idler' })
      return items.length === 7 && items
    })
    for (const { id } of logged) {
      const { allowed, steps } = await stack.client.explainDecision(id)
      expect([allowed, steps.at(-1).step]).toEqual([true, 'route-grant'])
    }
    const { items } = await stack.client.unused({ since })
    const idle = items.filter(({ name }) => name.startsWith('idle'))
    expect(idle.map(({ used }) => used)).toEqual([false, false])
  })
})

test('a list that is withheld names its reason, and a decision that is explained', async () => {
  const long = stack.keep(await startModernUpstream())
  await stack.apply(route('long', long.url), grant('long', 'long', ['user:alice']))
  const tools = Array.from({ length: limits.toolsPerList + 1 }, (_, n) => ({
    name: `t${n}`,
    inputSchema: {},
  }))
  long.answers['tools/list'] = () => ({ tools })
  const { error } = (await stack.post('long', 'alice', ...modernRequest('tools/list'))).message
  expect(error.message).toMatch(/lists over \d+ tools.*tell an administrator/)
  expect(error.data.reason).toBe('unreadable_request')
  const { decision } = await eventually(() => stack.client.explainDecision(error.data.decisionId))
  expect(decision).toMatchObject({
    caller: 'user:alice',
    route: 'default/long',
    method: 'tools/list',
    allowed: false,
  })
})

test.for([undefined, 'not-a-token'])(
  'with the token %s, any path gives 401 and a challenge',
  async (token) => {
    for (const path of ['docs', 'no-such-route']) {
      const { status, headers } = await stack.post(path, undefined, initialize, { token })
      expect([status, headers.get('www-authenticate')]).toEqual([401, 'Bearer realm="toolplane"'])
    }
    expect((await stack.post('no-such-route', 'alice', initialize)).status).toBe(404)
  },
)

describe('refusalStatus', () => {
  const statuses = async (post) => {
    const requests = [
      toolCall('delete_doc'),
      toolCall('get_secret'),
      rpc('resources/read', { uri: 'docs://a' }),
    ]
    const answers = await Promise.all(requests.map((request) => post(request)))
    expect(
      answers.map(({ message }) => [message.id, message.error.data?.reason ?? message.error.code]),
    ).toEqual([
      [1, 'no_tool_grant'],
      [1, -32602],
      [1, 'whole_route_needed'],
    ])
    return answers.map(({ status }) => status)
  }

  test('200 is for a caller who may connect, and ends no session', async () => {
    const { post } = await stack.session('docs', 'alice')
    expect(await statuses(post)).toEqual([403, 400, 403])
    await stack.apply(`
      apiVersion: toolplane.dev/v1alpha1
      kind: GatewayPolicy
      metadata: {name: default, namespace: tool-gateway}
      spec: {refusalStatus: 200}`)
    expect(await statuses(post)).toEqual([200, 200, 200])
    expect((await post(toolCall('get_doc'))).message.result.content).toHaveLength(1)
    expect((await stack.post('docs', 'mallory', initialize)).status).toBe(403)
    expect((await stack.post('docs', 'mallory', toolCall('get_doc'))).status).toBe(403)
    expect(await post('[]')).toMatchObject({ status: 403, message: { id: null } })
    expect(await post(toolCall(''))).toMatchObject({ status: 403, message: { id: 1 } })
    expect(upstream.received('tools/call')).toHaveLength(1)
  })
})
