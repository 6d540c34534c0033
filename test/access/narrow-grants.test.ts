import { defaultGatewayKey } from '@toolplane/dev-env/boot/boot'
import { limits } from '@toolplane/model'
import { memoize } from 'es-toolkit'
import fc from 'fast-check'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { bothWays, type Through, ways } from '../support/both-ways.ts'
import { checkRequest, connectBridge } from '../support/bridge-client.ts'
import { eventually } from '../support/eventually.ts'
import { fileTool, fileTools, under, untilToolsCount } from '../support/file-tools.ts'
import { grant, manifest, route, team } from '../support/manifests.ts'
import { rpc, toolCall, toolNames } from '../support/mcp-client.ts'
import { modernRequest, startModernUpstream } from '../support/modern-mcp.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { startTcpProxy } from '../support/tcp-proxy.ts'
import { startUpstream } from '../support/upstream.ts'
import { connect, startPlainServer } from '../toolsets/support.ts'

let stack: Stack
let through: Through
let files: Awaited<ReturnType<typeof startUpstream>>
let modern: Awaited<ReturnType<typeof startModernUpstream>>

const handbook = 'docs://handbook/'
const lists = {
  prompts: [{ name: 'summarise' }, { name: 'wipe' }],
  resources: [`${handbook}a`, 'docs://hr/pay', `${handbook}../hr/pay`].map((uri) => ({ name: 'r', uri })),
  resourceTemplates: [`${handbook}{page}`, 'docs://{any}'].map((uriTemplate) => ({ name: 't', uriTemplate })),
}
const content = {
  initialize: {
    protocolVersion: '2025-06-18',
    capabilities: { tools: {}, prompts: {}, resources: { subscribe: true }, completions: {} },
    serverInfo: { name: 'docs', version: '1' },
  },
  'tools/list': { tools: fileTools },
  'prompts/list': { prompts: lists.prompts },
  'resources/list': { resources: lists.resources },
  'resources/templates/list': { resourceTemplates: lists.resourceTemplates },
  'prompts/get': { messages: [] },
  'resources/read': { contents: [] },
  'resources/subscribe': {},
  'completion/complete': { completion: { values: [] } },
}
const task = { createdAt: '2027-01-01T00:00:00Z', lastUpdatedAt: '2027-01-01T00:00:00Z', ttlMs: 60_000 }
const to = (name, on, spec) => grant(`${name}-${on}`, on, [`user:${name}`], spec)
const asBot = { claims: { azp: 'bot' } }

beforeAll(async () => {
  stack = await startStack()
  files = stack.keep(await startUpstream({ tools: fileTools }))
  modern = stack.keep(
    await startModernUpstream({
      'tools/list': () => ({ tools: fileTools }),
      'tools/call': () => ({ resultType: 'task', taskId: '1', status: 'working', ...task }),
      'tasks/cancel': () => ({ resultType: 'complete' }),
    }),
  )
  const results = Object.entries(content).map(([method, result]) => [method, () => JSON.stringify(result)])
  await stack.apply(
    manifest('GatewayPolicy', defaultGatewayKey, { agentClients: { bot: 'bot' } }),
    manifest('AgentGrant', 'bot', { agent: 'bot', subjects: ['user:*'] }),
    ['files', 'random'].map((name) => route(name, files.url)),
    route('docs', await startPlainServer(stack, Object.fromEntries(results))),
    route('modern', modern.url),
    to('ann', 'files', { readOnly: true, arguments: under('/srv/docs') }),
    to('hr', 'files', { arguments: under('/srv/hr') }),
    to('reader', 'files', { readOnly: true }),
    grant('bot', 'files', ['agent:bot'], { arguments: { limit: { max: 10 } } }),
    to('writer', 'docs', { prompts: ['summ*'] }),
    to('student', 'docs', { resources: [`${handbook}*`] }),
    to('root', 'docs', {}),
    to('worker', 'modern', { arguments: under('/srv/docs'), resources: [`${handbook}*`] }),
  )
  for (const name of ['files', 'random', 'docs', 'modern']) await untilToolsCount(stack, name)
  through = await bothWays(stack)
})
afterAll(() => stack?.stop())

const reasonOf = ({ status, message }) =>
  status === 200 && message.result ? 'allowed' : message.error.data.reason

describe.each(ways)('%s', (way) => {
  const ask = async (on, subject, body, options?) =>
    reasonOf(await through(way, on, subject, options).post(body))
  const read = (subject, args, options?) => ask('files', subject, toolCall('read_file', args), options)

  test('a rule holds for every call, and its grant covers only tools that it can hold for', async () => {
    expect(await through(way, 'files', 'ann').list()).toEqual(['read_file'])
    const outside = [
      { path: '/srv/hr/pay' },
      { path: '/srv/docs/../hr' },
      {},
      { path: '/srv/docs', file: '/etc' },
    ]
    for (const args of outside) {
      expect(await read('ann', { path: '/srv/docs/a' })).toBe('allowed')
      expect(await read('ann', args)).toBe('argument_not_allowed')
    }
    const dummy = toolCall('read_many', { path: '/srv/docs', paths: ['/srv/hr/pay'] })
    expect(await ask('files', 'ann', dummy)).toBe('no_tool_grant')
    expect(await ask('files', 'ann', toolCall('write_file', { path: '/srv/docs/a' }))).toBe('no_tool_grant')
    expect(await ask('files', 'ann', rpc('prompts/get', { name: 'a' }))).toBe('whole_route_needed')
    expect(JSON.stringify(files.received('tools/call').map(({ message }) => message))).not.toMatch(/hr|etc/)
  })

  test('arguments that could be read in two ways are not read', async () => {
    const start = '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read_file","arguments":'
    for (const end of [
      '{"path":"/etc","p\\u0061th":"/srv/docs"}}}',
      '{"path":"/srv/docs"},"Arguments":{"path":"/etc"}}}',
    ])
      expect(await ask('files', 'ann', start + end)).toBe('unreadable_request')
  })

  test("a refusal says what is allowed, by the caller's own grants", async () => {
    const { status, message } = await through(way, 'files', 'ann').post(toolCall('read_file', { path: '/x' }))
    expect(status).toBe(403)
    expect(message.error.message).toContain('"path" must be an absolute path under /srv/docs,')
    expect(message.error.message).not.toContain('/srv/hr')
  })

  test("an agent's rules and its user's must both hold", async () => {
    expect(await read('ann', { path: '/srv/docs', limit: 10 }, asBot)).toBe('allowed')
    expect(await read('ann', { path: '/srv/docs', limit: 11 }, asBot)).toBe('argument_not_allowed')
    expect(await read('ann', { path: '/srv', limit: 1 }, asBot)).toBe('argument_not_allowed')
    expect(await read('reader', { path: '/srv' }, asBot)).toBe('argument_not_allowed')
  })

  test('readOnly gives the read-only tools with any arguments', async () => {
    expect(await through(way, 'files', 'reader').list()).toEqual(['read_file', 'read_many'])
    expect(await read('reader', { anything: 1 })).toBe('allowed')
  })

  const listed = (subject) =>
    Promise.all(
      Object.keys(lists).map(async (field) => {
        const method = field === 'resourceTemplates' ? 'resources/templates/list' : `${field}/list`
        return (await through(way, 'docs', subject).post(rpc(method))).message.result[field]
      }),
    )
  const complete = (ref, value = '') => rpc('completion/complete', { ref, argument: { name: 'page', value } })

  test('a grant of only a prompt opens no tool, and no other prompt', async () => {
    const writer = through(way, 'docs', 'writer')
    expect(await writer.list()).toEqual([])
    for (const tool of ['read_file', 'summarise', '*']) expect(await writer.call(tool)).toBe('no_tool_grant')
    expect(await listed('writer')).toEqual([[lists.prompts[0]], [], []])
    for (const [body, reason] of [
      [rpc('prompts/get', { name: 'summarise' }), 'allowed'],
      [rpc('prompts/get', { name: 'wipe' }), 'whole_route_needed'],
      [rpc('prompts/get', { name: 'summarise', Name: 'wipe' }), 'unreadable_request'],
      [complete({ type: 'ref/prompt', name: 'summarise' }), 'allowed'],
      [complete({ type: 'ref/prompt', name: 'wipe' }), 'whole_route_needed'],
      [complete({ type: 'ref/resource', name: 'summarise', uri: 'summarise' }), 'whole_route_needed'],
      [rpc('resources/read', { uri: 'summarise' }), 'whole_route_needed'],
    ])
      expect(await ask('docs', 'writer', body), JSON.stringify(body)).toBe(reason)
  })

  test('a grant of resources gives those, their templates and their updates', async () => {
    expect(await listed('student')).toEqual([[], [lists.resources[0]], [lists.resourceTemplates[0]]])
    expect(await listed('root')).toEqual(Object.values(lists))
    for (const method of ['resources/read', 'resources/subscribe']) {
      const reasons = []
      for (const { uri } of lists.resources) reasons.push(await ask('docs', 'student', rpc(method, { uri })))
      expect(reasons).toEqual(['allowed', 'whole_route_needed', 'whole_route_needed'])
    }
    const [own, wide] = lists.resourceTemplates.map(({ uriTemplate }) => ({
      type: 'ref/resource',
      uri: uriTemplate,
    }))
    expect(await ask('docs', 'student', complete(own, 'a'))).toBe('allowed')
    expect(await ask('docs', 'student', complete(own, '../'))).toBe('whole_route_needed')
    expect(await ask('docs', 'student', complete(wide))).toBe('whole_route_needed')
  })
})

test('OpenFGA, asked directly, knows read-only tools, and never says yes by a grant with rules', async () => {
  const canCall = async (user) =>
    (
      await stack.fga.post('list-objects', {
        user,
        relation: 'can_call',
        type: 'tool',
        context: { now: new Date() },
      })
    ).objects.sort()
  expect(await canCall('user:reader')).toEqual(['tool:files/read_file', 'tool:files/read_many'])
  expect(await canCall('user:ann')).toEqual([])
})

test("a ruled call's task is its caller's, and a stream follows only granted resources", async () => {
  const post = async (method, params) => stack.post('modern', 'worker', ...modernRequest(method, params))
  const started = await post('tools/call', { name: 'read_file', arguments: { path: '/srv/docs' } })
  expect(reasonOf(await post('tasks/cancel', { taskId: started.message.result.taskId }))).toBe('allowed')
  const listen = async (notifications) => (await post('subscriptions/listen', { notifications })).status
  expect(await listen({ resourceSubscriptions: [`${handbook}a`], toolsListChanged: true })).toBe(200)
  expect(await listen({ resourceSubscriptions: [`${handbook}a`, 'docs://hr/pay'] })).toBe(403)
  expect(await listen({ resourceSubscriptions: [`${handbook}a`], taskIds: ['1'] })).toBe(403)
})

test('the log has each resource that a stream follows, and explains it by them', async () => {
  const notifications = { resourceSubscriptions: [`${handbook}b?token=1`, `${handbook}c`] }
  await stack.post('modern', 'worker', ...modernRequest('subscriptions/listen', { notifications }))
  const { id, resource } = await eventually(async () => {
    const { items } = await stack.client.decisions({ method: 'resources/subscribe' })
    return items.find(({ resource }) => resource?.includes('token')) ?? false
  })
  expect(resource).toBe(`${handbook}b?token=REDACTED ${handbook}c`)
  const { steps } = await stack.client.explainDecision(id)
  expect(steps.at(-1)).toMatchObject({ step: 'resources', passed: true })
})

test.each([
  ['items', Array(limits.itemsPerContentList + 1).fill(`${handbook}a`)],
  ['characters', Array(limits.nameCharactersPerContentList / 1000).fill(handbook + '%ffa'.repeat(250))],
])('a list with too many %s to trim is withheld', async (_, uris) => {
  const bridge = stack.keep(connectBridge(stack.endpoints.bridge))
  const { metadata } = await bridge.check(await checkRequest(stack, 'docs', 'student', rpc('resources/list')))
  const answerTo = (some) =>
    bridge.checkResponse({
      serviceNames: [],
      method: 'resources/list',
      metadata: { authz: metadata },
      result: Buffer.from(JSON.stringify({ resources: some.map((uri) => ({ uri })) })),
    })
  expect(await answerTo(uris.slice(100))).toHaveProperty('mutated')
  expect(await answerTo(uris)).toHaveProperty('error')
})

test('someone with no role is shown their own prompts, and not as tools', async () => {
  const { me } = await stack.clientAs('writer')
  expect((await me.access()).items).toMatchObject([{ tool: 'prompt:summ*', kind: 'prompt' }])
  expect((await me.tools()).items).toEqual([])
})

test('a Toolset lists and refuses as its routes do', async () => {
  const [ann, writer, student] = await Promise.all(
    ['ann', 'writer', 'student'].map((name) => connect(stack, name)),
  )
  expect(await toolNames(ann)).toEqual(['files__read_file'])
  expect(await toolNames(await connect(stack, 'hr'))).toEqual([
    'files__copy_file',
    'files__read_file',
    'files__write_file',
  ])
  const refused = await ann.callTool({ name: 'files__read_file', arguments: { path: '/etc' } })
  expect(refused).toMatchObject({
    isError: true,
    content: [{ text: expect.stringContaining('under /srv/docs') }],
  })
  const prompts = async () => (await writer.listPrompts()).prompts.map(({ name }) => name)
  await eventually(async () => (await prompts()).length > 0)
  expect(await prompts()).toEqual(['docs__summarise'])
  expect(await toolNames(writer)).toEqual([])
  await stack.apply(to('writer', 'docs', { prompts: ['wipe'] }))
  expect(await prompts()).not.toContain('docs__summarise')
  await eventually(async () => (await student.listResources()).resources.length > 0)
  expect((await student.listResources()).resources.map(({ uri }) => uri)).toEqual([
    `toolset://docs/${handbook}a`,
  ])
})

test('a grant follows the catalog, and on a pinned route what is approved', async () => {
  const upstream = stack.keep(
    await startUpstream({ tools: [fileTool('a', [], true), fileTool('b', [], false)] }),
  )
  await stack.apply(
    ['loose', 'pinned'].flatMap((name) => [
      route(name, upstream.url),
      to('reader', name, { readOnly: true }),
    ]),
    manifest('RoutePolicy', 'pinned', { pinTools: true }),
  )
  for (const name of ['loose', 'pinned']) await untilToolsCount(stack, name)
  const callable = async (on) => {
    const reasons = await Promise.all(
      ways.flatMap((way) => ['a', 'b'].map((tool) => through(way, on, 'reader').call(tool))),
    )
    return reasons.map((reason) => reason === 'allowed')
  }
  expect(await callable('pinned')).toEqual([true, false, true, false])
  upstream.tools = [fileTool('a', [], false), fileTool('b', [], true)]
  for (const name of ['loose', 'pinned']) {
    await stack.client.refreshTools(name, { namespace: 'default' })
    await untilToolsCount(stack, name)
  }
  expect(await callable('loose')).toEqual([false, true, false, true])
  expect(await callable('pinned')).toEqual([false, false, false, false])
})

test('for random grants and requests, a bridge with a lease, one without and explain agree', async () => {
  const nats = stack.keep(await startTcpProxy(stack.endpoints.nats))
  nats.cut()
  const unleased = await stack.addBridge({ NATS_URL: nats.url })
  const bridges = [stack.endpoints.bridge, unleased.address].map((address) =>
    stack.keep(connectBridge(address)),
  )
  const one = fc.constantFrom
  const some = (...items) => fc.subarray(items, { minLength: 1, maxLength: 2 })
  const rules = fc.record(
    {
      path: fc.oneof(
        fc.record({ under: some('/a', '/a/b', '/c') }),
        fc.record({ oneOf: some('/a/*', '/c') }),
      ),
      limit: one({ max: 5 }, { min: 5 }),
    },
    { requiredKeys: ['path'] },
  )
  const scope = fc.record(
    {
      tools: some('read_*', '*_file', 'write_file'),
      readOnly: one(true),
      arguments: rules,
      prompts: some('p*', 'q'),
      resources: some('d://a/*', 'd://c'),
    },
    { requiredKeys: [] },
  )
  const subjects = some('user:ann', 'team:t', 'group:ops', 'user:*', 'user:other')
  const grants = fc.array(fc.tuple(subjects, fc.boolean(), scope), { minLength: 3, maxLength: 3 })
  const args = fc.record(
    { path: one('/a', '/a/b/c', '/a/x', '/c', '/a/../c', ['/a/x', '/c']), limit: one(1, 9, undefined) },
    { noNullPrototype: true },
  )
  const request = fc.oneof(
    {
      weight: 6,
      arbitrary: fc.record({ tool: one('read_file', 'read_file', 'write_file', 'read_many'), args }),
    },
    fc.record({ prompt: one('p1', 'q') }),
    fc.record({ resource: one('d://a/1', 'd://a/../c', 'd://c') }),
  )
  const asker = fc.record({ name: one('ann', 'bob'), agent: one(undefined, 'bot') })
  const round = fc.tuple(grants, fc.array(fc.tuple(asker, request), { minLength: 20, maxLength: 20 }))
  await stack.apply(team('t', ['user:ann']))
  const envelopeOf = memoize(
    ({ name, groups, agent }) =>
      checkRequest(stack, 'random', name, '', { groups, claims: agent && { azp: agent } }),
    { getCacheKey: JSON.stringify },
  )
  const seen = new Set()
  for (const [granted, asked] of fc.sample(fc.noBias(round), { seed: 22, numRuns: 15 })) {
    await stack.apply(
      granted.map(([to, bot, spec], at) => grant(`r${at}`, 'random', bot ? [...to, 'agent:bot'] : to, spec)),
    )
    // In turn, so that each meets what the earlier ones left in the caches.
    for (const [{ name, agent }, { tool, args, prompt, resource }] of asked) {
      const groups = name === 'bob' ? ['ops'] : []
      const body = tool
        ? toolCall(tool, args)
        : rpc(prompt ? 'prompts/get' : 'resources/read', { name: prompt, uri: resource })
      const bytes = Buffer.from(JSON.stringify(body))
      const sent = { ...(await envelopeOf({ name, groups, agent })), body: bytes, size: bytes.length }
      const query = {
        subject: `user:${name}`,
        route: 'default/random',
        group: groups,
        agent,
        tool,
        prompt,
        resource,
      }
      const [explained, ...answers] = await Promise.all([
        stack.client.explain({ ...query, arguments: JSON.stringify(args) }),
        ...bridges.map((bridge) => bridge.check(sent)),
      ])
      const reasons = answers.map(({ allowed, message }) => (allowed ? 'allowed' : message))
      expect([...reasons, explained.openFga.status], JSON.stringify({ granted, query, args })).toEqual([
        explained.reason,
        explained.reason,
        'agrees',
      ])
      const isNarrow = explained.steps.some(({ step }) => /arguments|prompts|resources/.test(step))
      if (isNarrow) seen.add(`${agent ?? 'alone'} ${tool ? 'call' : 'content'} ${explained.allowed}`)
    }
  }
  // Narrow grants allowed and refused each sort of request, with an agent and without.
  expect(seen.size).toBe(8)
}, 240_000)
