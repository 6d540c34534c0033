import { toolsetToolName } from '@toolplane/model'
import { decodeJwt } from 'jose'
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { grant, route } from '../support/manifests.ts'
import { openRawSession, rpc, toolCall } from '../support/mcp-client.ts'
import { startServerEverything } from '../support/server-everything.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'
import {
  addReplica,
  addRoute,
  connect,
  defaultUrl,
  lower,
  modernOnly,
  openStream,
  postAt,
  rawSession,
  startPlainServer,
  text,
  textOf,
} from './support.ts'

let stack: Stack
const hello =
  '{"protocolVersion":"2025-06-18","capabilities":{"tools":{},"prompts":{},"resources":{}},"serverInfo":{"name":"a","version":"1"}}'
const callerOf = ({ authorization }) => decodeJwt(authorization.split(' ')[1]).sub
const names = (items) => items.map(({ name }) => name).sort()

beforeAll(async () => {
  stack = await startStack()
  const { url } = stack.keep(await startServerEverything())
  for (const name of ['one', 'two']) await addRoute(stack, name, url, ['user:alice'])
  await stack.apply(grant('echo', 'one', ['user:bob'], { tools: ['echo'] }))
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
  const _meta = { ui: { resourceUri: 'ui://chart/app.html' } }
  const url = await startPlainServer(stack, {
    initialize: () => hello,
    'tools/list': () => JSON.stringify({ tools: [{ name: 'show', inputSchema: { type: 'object' }, _meta }] }),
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

describe('a first list', () => {
  const waitSeconds = 29
  let replica
  beforeAll(async () => {
    replica = await addReplica(stack, { TOOLPLANE_TOOLSET_LIST_DEADLINE_SECONDS: String(waitSeconds) })
  })

  const listed = async (session, kind = 'prompts') =>
    names((await postAt(replica, session, rpc(`${kind}/list`))).message.result[kind])
  const firstList = async (subject: string) => listed(await rawSession(stack, subject))

  /** The waits that `work` begins run out at once. */
  async function inHaste<Result>(work: () => Promise<Result>) {
    const { setTimeout } = globalThis
    const spy = vi
      .spyOn(globalThis, 'setTimeout')
      .mockImplementation((act, ms, ...more) => setTimeout(act, ms === waitSeconds * 1000 ? 0 : ms, ...more))
    return work().finally(() => spy.mockRestore())
  }

  /** A route with one prompt, whose server keeps the lists of `slowFor` back until it is released. */
  async function addPrompting(name: string, subjects: string[], slowFor: string[] = [], prompt = 'hi') {
    let release: () => void
    const released = new Promise<void>((resolve) => {
      release = resolve
    })
    const upstream = stack.keep(await startUpstream({ prompts: [{ name: prompt }] }))
    upstream.intercept = ({ headers, message }) =>
      message?.method === 'prompts/list' &&
      headers.authorization &&
      slowFor.includes(`user:${callerOf(headers)}`) &&
      released
    onTestFinished(() => release())
    await addRoute(stack, name, upstream.url, subjects)
    return { upstream, release }
  }

  async function followPrompts({ credentials }) {
    const { messages } = stack.keep(
      await openStream(replica.url, { headers: { ...replica.headers, ...credentials.headers } }),
    )
    return () => messages.some(({ method }) => method === 'notifications/prompts/list_changed')
  }

  test('goes out without a slow or dead server, and the client is told when the slow one has answered', async () => {
    const people = ['user:dave']
    await (await addPrompting('dead', people)).upstream.stop()
    await addPrompting('quick', people)
    const { release } = await addPrompting('slow', people, people)

    const dave = await rawSession(stack, 'user:dave')
    expect(await listed(dave, 'tools')).toEqual(expect.arrayContaining(['dead__get_doc', 'slow__get_doc']))
    await inHaste(() => eventually(async () => expect(await listed(dave)).toEqual(['quick__hi'])))
    const isTold = await followPrompts(dave)
    release()
    await eventually(isTold)
    await eventually(async () => expect(await listed(dave)).toEqual(['quick__hi', 'slow__hi']))
    expect((await dave.post(toolCall('dead__get_doc'))).message.result).toMatchObject({ isError: true })
  })

  test("has a server's resources while its prompts hang, or when they fail", async () => {
    const { upstream, release } = await addPrompting('half', ['user:wes', 'user:xia'], ['user:wes'])
    upstream.resourceTemplates = [{ name: 'page', uriTemplate: 'page:{id}' }]
    const templates = async (session) =>
      names(
        (await postAt(replica, session, rpc('resources/templates/list'))).message.result.resourceTemplates,
      )
    const wes = await rawSession(stack, 'user:wes')
    const isTold = await followPrompts(wes)
    expect(await inHaste(() => listed(wes))).toEqual([])
    await eventually(async () => expect(await templates(wes)).toEqual(['page']))
    release()
    await eventually(isTold)
    expect(await listed(wes)).toEqual(['half__hi'])

    upstream.intercept = ({ message }, response) =>
      message?.method === 'prompts/list' && !!response.writeHead(500).end()
    expect(await templates(await rawSession(stack, 'user:xia'))).toEqual(['page'])
  })

  test('does not wait for a server that was late for two callers, until it answers in time', async () => {
    const [late, later] = [
      ['user:gus', 'user:hal'],
      ['user:ida', 'user:jo', 'user:kim'],
    ]
    const { release } = await addPrompting('late', [...late, ...later], [...late, 'user:ida'])
    await addPrompting('prompt', later)
    for (const subject of late) await inHaste(() => firstList(subject))

    const ida = await rawSession(stack, 'user:ida')
    const isTold = await followPrompts(ida)
    expect(await listed(ida)).toEqual(['prompt__hi'])
    // The server would have answered jo. That answer is in time, so kim waits for it again.
    const jo = await rawSession(stack, 'user:jo')
    expect(await listed(jo)).toEqual(['prompt__hi'])
    await eventually(async () => (await listed(jo)).includes('late__hi'))
    expect(await firstList('user:kim')).toEqual(['late__hi', 'prompt__hi'])
    release()
    await eventually(isTold)
    await eventually(async () => expect(await listed(ida)).toEqual(['late__hi', 'prompt__hi']))
  })

  test('is waited for by a request that needs it, though the server was late for two callers', async () => {
    const late = ['user:tia', 'user:uma']
    await addPrompting('odd', [...late, 'user:vic'], late, 'say hi')
    for (const subject of late) await inHaste(() => firstList(subject))
    // Only the list says what a short form stands for.
    const get = rpc('prompts/get', { name: toolsetToolName('odd', 'say hi') })
    const { message } = await postAt(replica, await rawSession(stack, 'user:vic'), get)
    expect(message).toMatchObject({ result: { messages: expect.any(Array) } })
  })

  test('waits for a server that is late for one caller, with however many tokens', async () => {
    await addPrompting('partial', ['user:lee', 'user:max'], ['user:lee'])
    for (const group of ['a', 'b', 'c']) {
      const token = await stack.token('user:lee', { claims: { groups: [group] } })
      const { id } = await openRawSession(defaultUrl(stack), { token })
      const headers = { authorization: `Bearer ${token}`, 'mcp-session-id': id }
      expect(await inHaste(() => listed({ credentials: { headers } }))).toEqual([])
    }
    expect(await firstList('user:max')).toEqual(['partial__hi'])
  })

  test("waits for a server that was late only in other callers' own queues", async () => {
    const stuck = ['user:ned', 'user:olga']
    await addPrompting('ahead', stuck, stuck)
    await addPrompting('behind', [...stuck, 'user:pat'])
    lower({ memberListsAtOnce: 1 })
    for (const subject of stuck) expect(await inHaste(() => firstList(subject))).toEqual([])
    expect(await firstList('user:pat')).toEqual(['behind__hi'])
  })

  test('waits for a slow route again once it leads to another server', async () => {
    const late = ['user:quin', 'user:ray']
    await addPrompting('moved', late, late)
    for (const subject of late) await inHaste(() => firstList(subject))
    await addPrompting('moved', ['user:sam'])
    expect(await firstList('user:sam')).toEqual(['moved__hi'])
  })
})

test('a server that lists only to people is listed as each caller, to that caller, within their grants', async () => {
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
