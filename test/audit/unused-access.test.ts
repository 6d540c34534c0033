import { randomUUID } from 'node:crypto'
import { appendDecisions, openDatabase } from '@toolplane/store'
import { trimDecisions } from '@toolplane/store/queries/decisions-trim'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { record, viewer } from '../support/decisions.ts'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route, team } from '../support/manifests.ts'
import { toolCall } from '../support/mcp-client.ts'
import { runCommand } from '../support/run-command.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

let stack
let database
let since
const store = (decisions, dropped?) => appendDecisions(database.db, { bridge: 'b', decisions, dropped })
const docs = (name, subjects, tools?) => grant(`team-a/${name}`, 'docs', subjects, { tools })
async function verdict(subject, tool, options?) {
  const session = await stack.session('team-a/docs', subject, options)
  const { status, message } = await session.post(toolCall(tool))
  return status === 200 ? 'allowed' : message.error.data.reason
}
const findings = async (client = stack.client) =>
  Object.fromEntries((await client.unused({ since, limit: 2 })).items.map((item) => [item.name, item]))

// On PGlite, as `dev` runs it; the other tests of the log use a Postgres server.
beforeAll(async () => {
  stack = await startStack({ embedded: true })
  database = await openDatabase(stack.environment)
  const { url } = stack.keep(
    await startUpstream({ tools: ['get_doc', 'get_secret', 'list_docs', 'delete_doc'] }),
  )
  await stack.apply(
    route('team-a/docs', url),
    team('sre', ['user:alice', 'user:bob']),
    team('on-call', ['user:carol']),
    docs('sre', ['team:sre', 'user:idle'], ['get_*', 'list_*', 'typo']),
    docs('on-call', ['team:on-call'], ['delete_doc']),
    docs('groups', ['group:ops', 'group:lunch']),
    docs('prompts', ['user:dave', 'user:idle']),
    docs('bot', ['agent:bot'], ['get_doc', 'list_docs']),
    docs('idle', ['user:idle']),
    docs('starry', ['user:eve'], ['get_d?c']),
    grant('team-b/unleased', 'docs', ['group:any'], { tools: ['get_doc'] }),
    grant('team-b/waiting', 'later', ['user:idle']),
    manifest('AgentGrant', 'bot-users', { agent: 'bot', subjects: ['user:*', 'service_account:ci'] }),
    viewer('team-a/tenant', 'tenant'),
  )
  await eventually(async () => (await stack.get('ToolRoute', 'team-a/docs')).status.tools?.length === 4)
  await store([record({ caller: 'user:idle', time: Date.now() - 1 })])
  since = new Date().toISOString()
  await eventually(() => new Date().toISOString() > since)

  await verdict('alice', 'get_doc')
  await verdict('bob', 'list_docs')
  await verdict('carol', 'delete_doc')
  await verdict('frank', 'get_doc', { groups: ['ops'] })
  await eventually(() => stack.session('team-a/docs', 'idle'))
  await store([
    record({ agent: 'bot' }),
    record({ caller: 'user:dave', method: 'prompts/get', tool: undefined }),
    record({ caller: 'user:eve', tool: 'get_d*c' }),
    record({ caller: 'user:idle', allowed: false }),
    record({ route: 'team-b/docs', revision: undefined }),
  ])
  await stack.apply(team('on-call', ['user:zoe']), docs('young', ['user:idle']), route('team-b/later', url))
  await eventually(
    async () => (await stack.client.decisions({ caller: 'user:frank', tool: 'get_doc' })).items.length > 0,
  )
})
afterAll(async () => {
  await database?.close()
  await stack?.stop()
})

test('finds what no call needed, through teams, groups, globs and agents', async () => {
  const found = await findings()
  expect(Object.keys(found).sort()).toEqual([
    'bot',
    'bot-users',
    'groups',
    'idle',
    'prompts',
    'sre',
    'starry',
  ])
  expect(found.sre).toMatchObject({
    used: true,
    unusedSubjects: ['user:idle'],
    unusedTools: ['get_secret', 'typo'],
  })
  expect(
    Object.fromEntries(Object.values(found).map(({ name, narrower }) => [name, narrower?.spec])),
  ).toEqual({
    sre: { route: 'docs', subjects: ['team:sre'], tools: ['get_doc', 'list_*'] },
    groups: { route: 'docs', subjects: ['group:ops'], tools: ['get_doc'] },
    prompts: { route: 'docs', subjects: ['user:dave'] },
    bot: { route: 'docs', subjects: ['agent:bot'], tools: ['get_doc'] },
    'bot-users': { agent: 'bot', subjects: ['user:*'] },
    idle: { route: 'docs', subjects: ['user:idle'], expiresAt: expect.any(String) },
    // The name that was called would be a wider glob than the entry.
    starry: undefined,
  })
})

test('pages of any size give each finding once, in one order', async () => {
  const names = async (limit) => (await stack.client.unused({ since, limit })).items.map(({ name }) => name)
  const whole = ['bot-users', 'bot', 'groups', 'idle', 'prompts', 'sre', 'starry']
  for (const limit of [1, 2, 3, 100]) expect(await names(limit)).toEqual(whole)
})

test('a tenant is told of its own namespace alone', async () => {
  const client = await stack.clientAs('tenant')
  expect(Object.keys(await findings(client)).sort()).toEqual([
    'bot',
    'groups',
    'idle',
    'prompts',
    'sre',
    'starry',
  ])
  await expect(client.unused({ since, namespace: 'team-b' })).rejects.toMatchObject({ status: 403 })
})

test('an empty report does not vouch for grants that are newer than its window', async () => {
  const env = { TOOLPLANE_API: stack.endpoints.api, TOOLPLANE_TOKEN: stack.endpoints.token }
  const { stderr } = await runCommand(['unused', '--since', since, '-n', 'empty'], { env })
  expect(stderr).toMatch(/Nothing has gone unused .* changed since then are left out/)
})

test('the narrower manifests apply, keep what was used and close the rest', async () => {
  await store([], { id: randomUUID(), count: 3, from: Date.now(), to: Date.now() })
  const env = { TOOLPLANE_API: stack.endpoints.api, TOOLPLANE_TOKEN: stack.endpoints.token }
  expect((await runCommand(['unused', '--since', since], { env })).stdout).toContain(
    'unused tools: get_secret, typo',
  )
  const { stdout, stderr } = await runCommand(['unused', '--since', since, '--manifests'], { env })
  expect(stderr).toContain('may have been used during a gap')
  expect((await stack.apply(stdout)).changes).toHaveLength(6)
  expect([await verdict('alice', 'get_doc'), await verdict('alice', 'get_secret')]).toEqual([
    'allowed',
    'no_tool_grant',
  ])
  expect(await verdict('frank', 'delete_doc', { groups: ['ops'] })).toBe('no_tool_grant')
  await expect(stack.apply(stdout.replace('team:sre', 'team:other'))).rejects.toThrow(/revision/)
})

test('a tool that awaits approval is not on offer, so it is not unused', async () => {
  const upstream = stack.keep(await startUpstream({ tools: ['get_doc', 'list_docs'] }))
  const key = 'default/pinned'
  await stack.apply(route(key, upstream.url), grant(key, 'pinned', ['user:alice']))
  await eventually(async () => (await stack.client.tools('pinned')).catalogued)
  await stack.apply(manifest('RoutePolicy', key, { pinTools: true }))
  upstream.tools = [...upstream.tools, { name: 'get_secret' }]
  await stack.client.refreshTools('pinned')
  expect((await stack.client.tools('pinned')).items).toContainEqual(
    expect.objectContaining({ name: 'get_secret', state: 'awaiting_approval' }),
  )
  const from = new Date(Date.now() + 1).toISOString()
  await eventually(() => new Date().toISOString() > from)
  await store([record({ route: key })])
  expect((await stack.client.unused({ since: from, route: key })).items).toMatchObject([
    { unusedTools: ['list_docs'] },
  ])
})

test('a window longer than the log reaches is refused', async () => {
  const tooLong = { status: 422, message: expect.stringContaining('reaches back only') }
  await expect(stack.client.unused({ days: 1 })).rejects.toMatchObject(tooLong)
  await trimDecisions(database.db, new Date(Date.now() + 86_400_000))
  await expect(stack.client.unused({ since })).rejects.toMatchObject(tooLong)
})
