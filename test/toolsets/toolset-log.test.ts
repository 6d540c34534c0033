import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { sealSession } from '@toolplane/gateway-protocol'
import { toolsetHeader, toolsetPath } from '@toolplane/model'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, named, route } from '../support/manifests.ts'
import { initialize, openRawSession, postMcp, rpc, toolCall } from '../support/mcp-client.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

const everyones = 'tool-gateway/default'
const hidden = 'team-b/merger'
let stack
let upstream
beforeAll(async () => {
  stack = await startStack()
  upstream = stack.keep(await startUpstream({ tools: ['own', 'shared', 'direct', 'forged', 'live'] }))
  await stack.apply(
    route('team-a/docs', upstream.url),
    grant('team-a/all', 'docs', ['user:alice']),
    manifest('RoleGrant', 'team-a/tina', { subjects: ['user:tina'], role: 'viewer' }),
    route('team-a/guess', upstream.url, { toolGatewayRef: named(hidden) }),
    manifest('Toolset', hidden, { routes: ['team-a/*'] }),
  )
  await callThrough(hidden, 'own')
  await callThrough(everyones, 'shared')
  await call('direct')
  await eventually(async () => expect(await toolsetsOf(stack.client)).toHaveProperty('direct'))
})
afterAll(() => stack?.stop())

async function call(tool, sealed?) {
  const session = await stack.session('team-a/docs', 'alice', {
    headers: sealed && { [toolsetHeader]: sealed },
  })
  expect((await session.post(toolCall(tool))).status).toBe(200)
}

async function callThrough(toolset, tool) {
  const url = stack.endpoints.gateway + toolsetPath(named(toolset))
  const session = await openRawSession(url, { token: await stack.token('alice') })
  expect((await session.post(toolCall(`team-a_docs__${tool}`))).text).toContain(`called ${tool}`)
}

async function toolsetsOf(client, search = {}) {
  const { items } = await client.decisions(search)
  return Object.fromEntries(items.flatMap(({ tool, toolset = null }) => (tool ? [[tool, toolset]] : [])))
}

test('a decision names its Toolset, and is found and exported by it', async () => {
  expect(await toolsetsOf(stack.client)).toEqual({ own: hidden, shared: everyones, direct: null })
  expect((await stack.client.decisions({ tool: 'own' })).items).toMatchObject([{ route: 'team-a/docs' }])
  expect(await toolsetsOf(stack.client, { toolset: hidden })).toEqual({ own: hidden })
  const csv = await text(stack.client.exportDecisions('csv', { tool: 'own' }))
  expect(csv).toMatch(/,"toolset",.*\r?\n.*,"team-b\/merger",/)
})

test('no upstream receives the sealed name, and no route may ask for it', async () => {
  for (const { headers } of upstream.received('tools/call')) expect(headers).not.toHaveProperty(toolsetHeader)
  const policy = manifest('RoutePolicy', 'team-a/docs', { forwardHeaders: [toolsetHeader] })
  await expect(stack.apply(policy)).rejects.toThrow(/must be none of/)
})

test("a tenant learns no other namespace's Toolset by a search, an id, an export, an explanation or a stream", async () => {
  const tina = await stack.clientAs('tina')
  expect(await toolsetsOf(tina)).toEqual({ own: null, shared: everyones, direct: null })
  expect(await toolsetsOf(tina, { toolset: everyones })).toEqual({ shared: everyones })
  for (const toolset of [hidden, 'team-b/absent'])
    await expect(tina.decisions({ toolset })).rejects.toMatchObject({ status: 403 })

  const [{ id }] = (await tina.decisions({ tool: 'own' })).items
  const exported = await text(tina.exportDecisions('jsonl'))
  const answers = [await tina.decision(id), await tina.explainDecision(id), exported]
  for await (const { event, data } of tina.followDecisions({ tool: 'live' })) {
    if (event === 'ready') await callThrough(hidden, 'live')
    if (event === 'decision' && answers.push(data)) break
  }
  expect(JSON.stringify(answers)).not.toContain('team-b')
})

test('a name that a caller sends is not logged', async () => {
  const key = await readFile(
    join(stack.gateways.get(everyones).configFile, '../toolsets/sealing-key'),
    'utf8',
  )
  const forgeries = [
    hidden,
    sealSession('guess', hidden),
    sealSession(key, hidden).replace('merger', 'other'),
  ]
  for (const forged of forgeries) await call('forged', forged)
  const logged = async () => (await stack.client.decisions({ tool: 'forged' })).items
  await eventually(async () => expect(await logged()).toHaveLength(forgeries.length))
  for (const decision of await logged()) expect(decision).not.toHaveProperty('toolset')
})

test("a blocked caller's attempts are in the log, and reach no upstream", async () => {
  const subjects = ['user:lost']
  await stack.apply(grant('team-a/lost', 'docs', subjects), manifest('Block', 'lost', { subjects }))
  const [token, calls] = [await stack.token('lost'), upstream.calls()]
  const refused = { route: 'team-a/docs', reason: 'blocked', toolset: everyones }
  const expected = []
  for (const [request, logged] of [
    [initialize, { method: 'ping' }],
    [toolCall('team-a_docs__shared'), { method: 'tools/call', tool: 'shared' }],
    [rpc('prompts/get', { name: 'team-a_docs__hi' }), { method: 'prompts/get', prompt: 'hi' }],
    [rpc('prompts/get', { name: 'absent__hi' }), { method: 'ping' }],
    [
      rpc('resources/read', { uri: 'toolset://team-a.docs/a:b' }),
      { method: 'resources/read', resource: 'a:b' },
    ],
    [rpc('tools/list'), { method: 'tools/list' }],
    [rpc('resources/list'), { method: 'resources/list' }],
  ]) {
    const { status, message } = await postMcp(`${stack.endpoints.gateway}/mcp`, request, { token })
    const { reason, decisionId: id } = message.error.data
    expect([status, reason, id]).toEqual([403, 'blocked', expect.any(String)])
    expect(message.error.message).toContain(id)
    expected.unshift({ ...refused, ...logged, id })
  }
  await eventually(async () =>
    expect((await stack.client.decisions({ caller: 'user:lost' })).items).toMatchObject(expected),
  )
  expect(upstream.calls()).toEqual(calls)
})

test('a blocked caller with no grant cannot tell which routes a Toolset holds', async () => {
  await stack.apply(manifest('Block', 'stranger', { subjects: ['user:stranger'] }))
  const token = await stack.token('stranger')
  const refusalOf = async (name) =>
    (await postMcp(`${stack.endpoints.gateway}/mcp`, toolCall(name), { token })).message.error
  expect(await refusalOf('team-a_docs__shared')).toEqual(await refusalOf('absent__shared'))
})
