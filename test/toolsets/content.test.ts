import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { grant, route } from '../support/manifests.ts'
import { rpc, toolCall } from '../support/mcp-client.ts'
import { startServerEverything } from '../support/server-everything.ts'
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
  startPlainServer,
  text,
  textOf,
} from './support.ts'

let stack: Stack
let hasty
const hello =
  '{"protocolVersion":"2025-06-18","capabilities":{"tools":{},"prompts":{},"resources":{}},"serverInfo":{"name":"a","version":"1"}}'
const oneTool =
  (more = {}) =>
  () =>
    JSON.stringify({ tools: [{ name: 'show', inputSchema: { type: 'object' }, ...more }] })
const names = (items) => items.map(({ name }) => name).sort()

beforeAll(async () => {
  stack = await startStack()
  const { url } = stack.keep(await startServerEverything())
  for (const name of ['one', 'two']) await addRoute(stack, name, url, ['user:alice'])
  await stack.apply(grant('echo', 'one', ['user:bob'], { tools: ['echo'] }))
  hasty = await addReplica(stack, { TOOLPLANE_TOOLSET_LIST_DEADLINE_SECONDS: '0.05' })
})
afterAll(() => stack.stop())

describe.each([
  ['with sessions', {}],
  ['of 2026-07-28', modernOnly],
])('a client %s', (_, era) => {
  test("gets each route's prompts, and completes their arguments", async () => {
    const alice = await connect(stack, 'user:alice', era)
    expect(names((await alice.listPrompts()).prompts)).toEqual(
      expect.arrayContaining(['one__simple-prompt', 'two__simple-prompt']),
    )
    expect((await alice.getPrompt({ name: 'two__simple-prompt' })).messages).toHaveLength(1)
    const ref = { type: 'ref/prompt', name: 'one__completable-prompt' }
    const { completion } = await alice.complete({ ref, argument: { name: 'department', value: 'E' } })
    expect(completion.values).toEqual(['Engineering'])
  })

  test('reads resources by their listed URIs, by templates and by the links in a result', async () => {
    const alice = await connect(stack, 'user:alice', era)
    const [{ resources }, { resourceTemplates }] = [
      await alice.listResources(),
      await alice.listResourceTemplates(),
    ]
    expect(new Set(resources.map(({ uri }) => new URL(uri).host))).toEqual(new Set(['one', 'two']))
    const { content } = await alice.callTool({ name: 'two__get-resource-links', arguments: { count: 1 } })
    const link = content.find(({ type }) => type === 'resource_link')
    for (const uri of [resources[0].uri, resourceTemplates[0].uriTemplate.replace(/\{.*\}/, '1'), link.uri])
      expect((await alice.readResource({ uri })).contents[0].uri).toBe(uri)
    const ambiguous = resources[0].uri.replace('toolset://one/', '')
    await expect(alice.readResource({ uri: ambiguous })).rejects.toThrow('Unknown resource')
  })

  test("hears of updates to an older server's resource", async () => {
    const [alice, updates] = [await connect(stack, 'user:alice', era), []]
    const [{ uri }] = (await alice.listResources()).resources
    alice.setNotificationHandler(
      'notifications/resources/updated',
      ({ params }) => void updates.push(params.uri),
    )
    await (era === modernOnly
      ? alice.listen({ resourceSubscriptions: [uri] })
      : alice.subscribeResource({ uri }))
    await alice.callTool({ name: 'one__toggle-subscriber-updates', arguments: {} })
    await eventually(() => updates.includes(uri))
  })

  test('with only some tools of a route gets none of its prompts or resources', async () => {
    const bob = await connect(stack, 'user:bob', era)
    expect([(await bob.listPrompts()).prompts, (await bob.listResources()).resources]).toEqual([[], []])
    await expect(bob.getPrompt({ name: 'one__simple-prompt' })).rejects.toMatchObject({
      data: { reason: 'whole_route_needed' },
    })
  })
})

test('a client of 2024-11-05 is given a link as text', async () => {
  const alice = await connect(stack, 'user:alice', { supportedProtocolVersions: ['2024-11-05'] })
  const { content } = await alice.callTool({ name: 'two__get-resource-links', arguments: { count: 1 } })
  expect(content.at(-1)).toEqual({ type: 'text', text: expect.stringMatching(/^toolset:\/\/two\/demo:/) })
})

test("a caller with one tool can read that tool's MCP App", async () => {
  const url = await startPlainServer(stack, {
    initialize: () => hello,
    'tools/list': oneTool({ _meta: { ui: { resourceUri: 'ui://chart/app.html' } } }),
    'resources/read': (body) =>
      JSON.stringify({ contents: [{ uri: JSON.parse(body).params.uri, text: body }] }),
  })
  await addRoute(stack, 'charts', url, ['user:carol'], { tools: ['show'] })
  const carol = await connect(stack, 'user:carol')
  const uri = (await carol.listTools()).tools[0]._meta.ui.resourceUri
  expect(uri).toBe('ui://charts/chart/app.html')
  expect((await carol.readResource({ uri })).contents).toEqual([
    { uri, text: expect.stringContaining('"ui://chart/app.html"') },
  ])
})

test('a slow or dead server holds up no list, and the client is told when the slow one has answered', async () => {
  let release: () => void
  const held = new Promise<void>((resolve) => {
    release = resolve
  })
  const prompts = () => '{"prompts":[{"name":"hi"}]}'
  const common = { initialize: () => hello, 'tools/list': oneTool() }
  const dead = await startUpstream()
  await addRoute(stack, 'dead', dead.url, ['user:dave'])
  await dead.stop()
  await addRoute(stack, 'quick', await startPlainServer(stack, { ...common, 'prompts/list': prompts }), [
    'user:dave',
  ])
  await addRoute(
    stack,
    'slow',
    await startPlainServer(stack, { ...common, 'prompts/list': () => held.then(prompts) }),
    ['user:dave'],
  )

  const dave = await rawSession(stack, 'user:dave')
  const listed = async (kind: string) =>
    names((await postAt(hasty, dave, rpc(`${kind}/list`))).message.result[kind])
  expect(await listed('tools')).toEqual(expect.arrayContaining(['dead__get_doc', 'slow__show']))
  await eventually(async () => expect(await listed('prompts')).toEqual(['quick__hi']))
  const stream = stack.keep(
    await openStream(hasty.url, { headers: { ...hasty.headers, ...dave.credentials.headers } }),
  )
  release()
  await eventually(() =>
    stream.messages.some(({ method }) => method === 'notifications/prompts/list_changed'),
  )
  expect(await listed('prompts')).toEqual(['quick__hi', 'slow__hi'])
  expect((await dave.post(toolCall('dead__get_doc'))).message.result).toMatchObject({ isError: true })
})

test('a server that lists only to people is listed as each caller, to that caller, within their grants', async () => {
  const callerOf = ({ authorization }) =>
    JSON.parse(Buffer.from(authorization.split('.')[1], 'base64url').toString()).sub
  const personal = stack.keep(await startUpstream({ onCall: ({ name }) => text(name) }))
  personal.intercept = ({ headers, message }, response) => {
    if (!headers.authorization) return response.writeHead(401, { 'www-authenticate': 'Bearer' }).end()
    if (message?.method === 'tools/list')
      personal.tools = ['read', 'write', 'my files'].map((name) => ({
        name,
        description: `for ${callerOf(headers)}`,
      }))
  }
  const give = (tools?: string[]) =>
    stack.apply(grant('personal', 'personal', ['user:erin', 'user:finn'], { tools }))
  await stack.apply(route('personal', personal.url))
  await give()
  const [erin, finn] = [await connect(stack, 'user:erin'), await connect(stack, 'user:finn')]
  for (const [client, name] of [
    [erin, 'erin'],
    [finn, 'finn'],
    [erin, 'erin'],
  ] as const)
    expect((await client.listTools()).tools.map(({ description }) => description)).toEqual(
      Array(3).fill(`for ${name}`),
    )
  const short = names((await erin.listTools()).tools).find((name) => !name.includes('__'))
  expect(textOf(await erin.callTool({ name: short }))).toBe('my files')
  await give(['read'])
  expect(names((await erin.listTools()).tools)).toEqual(['personal__read'])
})
