import { randomUUID } from 'node:crypto'
import { allItems } from '@toolplane/client'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route, team } from '../support/manifests.ts'
import { connectMcp, initialize, rpc, toolCall } from '../support/mcp-client.ts'
import { runCommand } from '../support/run-command.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'
import { defaultUrl, textOf } from '../toolsets/support.ts'
import { addCatalogued, consoleIdToken, policy, refusal, withConsole } from './support.ts'

let stack
let upstream
let ann
const groups = ['dev']
const asked = { route: 'a/docs', tools: ['delete_doc'], duration: '1h', reason: 'INC-1' }

// All that ann must not learn of has "hush" in it.
beforeAll(async () => {
  stack = await startStack({ environment: withConsole })
  upstream = stack.keep(await startUpstream({ tools: ['get_doc', 'delete_doc', 'delete_hush', 'put_hush'] }))
  await Promise.all([
    addCatalogued(stack, 'a/docs', upstream.url, { toolFilter: { deny: ['*e_hush'] } }),
    addCatalogued(stack, 'a/wiki', upstream.url, { toolFilter: { allow: ['*_doc'] } }),
    addCatalogued(stack, 'hush/hush', upstream.url),
  ])
  await stack.apply(
    team('sre', ['user:sam', 'user:hush']),
    team('writers', ['user:ann', 'group:authors']),
    grant('a/ann-and-hush', 'docs', ['user:ann', 'user:hush'], { tools: ['get_*'] }),
    grant('a/others', 'docs', ['user:hush'], { tools: ['hush_*'] }),
    grant('hush/hush', 'hush', ['user:hush']),
    policy('a/hush-docs', 'docs', { approvers: ['team:sre', 'user:hush'] }),
    policy('a/hush-wiki', 'wiki', { requesters: ['team:writers'] }),
    policy('a/glass', 'wiki', { requesters: ['user:gus'], selfApprove: true }),
    policy('hush/hush', 'hush', { requesters: ['user:hush'], approvers: ['user:hush-boss'] }),
    manifest('AgentGrant', 'hush-bot', { agent: 'bot', subjects: ['group:dev', 'user:hush'] }),
    manifest('AgentGrant', 'other', { agent: 'hush', subjects: ['user:hush'] }),
  )
  ann = await stack.clientAs('ann', { groups })
})
afterAll(() => stack?.stop())

const errorOf = async (key, subject, body, options = { groups }) =>
  (await stack.post(key, subject, body, options)).message.error
const logged = (id) => eventually(() => stack.client.decision(id))
async function onToolset(subject) {
  const client = await connectMcp(defaultUrl(stack), { token: await stack.token(subject, { groups }) })
  stack.keep({ stop: () => client.close() })
  return client
}

test('My tools lists what one may call and ask for, page by page, and nothing else', async () => {
  const items = [
    { route: 'a/docs', tool: 'delete_doc', state: 'requestable' },
    { route: 'a/docs', tool: 'get_doc', state: 'granted' },
    { route: 'a/wiki', tool: 'delete_doc', state: 'requestable' },
  ]
  expect(await ann.me.tools()).toEqual({ items, next: null })
  const paged = []
  for await (const item of allItems(ann.me.tools, { limit: 1 })) paged.push(item)
  expect(paged).toEqual(items)
  expect((await ann.me.agents()).items).toEqual([{ agent: 'bot' }])
  expect(await (await stack.clientAs('nobody')).me.tools()).toEqual({ items: [], next: null })
})

test("a name that only another person's list has shown is not in My tools", async () => {
  const personal = stack.keep(await startUpstream({ tools: ['get_hush'], bearer: await stack.token('hush') }))
  await stack.apply(
    route('p/own', personal.url),
    grant('p/own', 'own', ['user:hush', 'user:pat'], { tools: ['get_*'] }),
  )
  await (await stack.mcp('p/own', undefined, { token: personal.bearer })).listTools()
  await eventually(async () => (await stack.get('ToolRoute', 'p/own')).status.tools?.length > 0)
  const { items } = await (await stack.clientAs('pat')).me.tools()
  expect(items).toEqual([{ route: 'p/own', tool: 'get_*', state: 'granted' }])
})

test('a tool that is granted only under rules is shown so, and a request gains the rest of it', async () => {
  const tools = [
    { name: 'delete_file', inputSchema: { type: 'object', properties: { path: { type: 'string' } } } },
  ]
  await addCatalogued(stack, 'n/files', stack.keep(await startUpstream({ tools })).url)
  await stack.apply(
    grant('n/files', 'files', ['user:nat'], { arguments: { path: { under: ['/tmp'] } } }),
    policy('n/ask', 'files', { requesters: ['user:nat'] }),
  )
  const nat = await stack.clientAs('nat')
  const about = { route: 'n/files', tool: 'delete_file' }
  expect((await nat.me.tools()).items).toEqual([
    { ...about, state: 'granted', only: expect.stringContaining('/tmp') },
  ])
  expect(await nat.me.explain({ ...about, arguments: '{"path":"/srv"}' })).toMatchObject({
    reason: 'argument_not_allowed',
    ask: about,
  })
  const { data } = await errorOf('n/files', 'nat', toolCall('delete_file', { path: '/srv' }))
  expect(data.url).toContain('/request/n/files?tool=delete_file')
  const { id } = await nat.requests.ask({ ...asked, route: 'n/files', tools: ['delete_file'] })
  expect((await (await stack.clientAs('sam')).requests.get(id)).plan.tools).toEqual(['delete_file'])
})

describe('a refusal', () => {
  test('of something that the caller may ask for carries the address of a filled-in request', async () => {
    const url = `${stack.endpoints.api}/request/a/docs?tool=delete_a+%26+b`
    const { message, data } = await errorOf('a/docs', 'ann', toolCall('delete_a & b'))
    expect(data).toMatchObject({ reason: 'no_tool_grant', url })
    expect(message).toContain(` ${url} `)
  })

  test('does so for a member of a team, by name or by group, who cannot even connect', async () => {
    const url = `${stack.endpoints.api}/request/a/wiki`
    expect((await errorOf('a/wiki', 'ann', initialize)).data.url).toBe(url)
    expect((await errorOf('a/wiki', 'art', initialize, { groups: ['authors'] })).data.url).toBe(url)
    const result = await (await onToolset('ann')).callTool({ name: 'a_wiki__delete_doc' })
    expect(textOf(result)).toContain(`${url}?tool=delete_doc`)
  })

  test('of anything else carries none', async () => {
    for (const [key, subject, body] of [
      ['a/docs', 'ann', toolCall('put_doc')],
      ['a/docs', 'ann', toolCall('delete_*')],
      ['a/wiki', 'ann', toolCall('delete_hush')],
      ['a/wiki', 'ann', rpc('prompts/get', { name: 'delete_doc' })],
      ['a/wiki', 'bob', initialize],
      ['hush/hush', 'ann', toolCall('delete_doc')],
    ])
      expect(Object.keys((await errorOf(key, subject, body)).data)).toEqual(['reason', 'decisionId'])
  })
})

test('someone with no role learns nothing of routes, people or decisions that are not theirs', async () => {
  const hush = await stack.clientAs('hush', { groups })
  const others = await hush.requests.ask(asked)
  const othersDecision = (await errorOf('a/docs', 'hush', toolCall('delete_doc'))).data.decisionId
  const toolset = await onToolset('ann')
  const unknown = (name) => toolset.callTool({ name: `${name}_${name}__get_doc` }).then(textOf)
  expect(await unknown('hush')).toBe((await unknown('absent')).replaceAll('absent', 'hush'))
  const own = []
  for (const [key, tool] of [
    ['a/docs', 'delete_doc'],
    ['hush/hush', 'get_doc'],
  ])
    own.push((await logged((await errorOf(key, 'ann', toolCall(tool))).data.decisionId)).id)

  const token = await stack.token('ann', { api: true, groups })
  async function answerTo(path, body?) {
    const response = await fetch(`${stack.endpoints.api}/v1/${path}`, {
      method: body ? 'POST' : 'GET',
      headers: { authorization: `Bearer ${token}`, ...(body && { 'content-type': 'application/json' }) },
      body: body && JSON.stringify(body),
    })
    return `${response.status} ${await response.text()}`
  }

  const mine = await ann.requests.ask(asked)
  for (const path of [
    ...['tools', 'access', 'request-policies', 'agents', 'toolset', 'routes/a/docs'].map(
      (one) => `me/${one}`,
    ),
    ...['get_doc', 'delete_doc', 'get_doc&agent=bot'].map((tool) => `me/explain?route=a/docs&tool=${tool}`),
    ...own.map((id) => `me/explain/${id}`),
    'requests',
    `requests/${mine.id}`,
  ])
    expect(await answerTo(path), path).toMatch(/^200 (?!.*hush)/)
  const { items } = await ann.me.decisions()
  expect(items.filter(({ route }) => !route?.startsWith('a/'))).toMatchObject([
    { tool: 'get_doc' },
    { tool: 'delete_doc' },
  ])
  expect(JSON.stringify(items.map(({ tool, ...rest }) => rest))).not.toContain('hush')
  expect(await answerTo('requests', { ...asked, duration: '5h' })).toMatch(/^403 (?!.*hush)/)

  const about = (name, request, decision) =>
    Promise.all([
      ...['tools', 'access', 'request-policies', 'explain'].map((one) =>
        answerTo(`me/${one}?route=${name}/${name}`),
      ),
      answerTo(`me/explain?name=${name}_${name}__get_doc`),
      answerTo(`me/routes/${name}/${name}`),
      answerTo('requests', { ...asked, route: `${name}/${name}` }),
      answerTo(`me/explain/${decision}`),
      answerTo(`requests/${request}`),
      ...['approve', 'deny', 'cancel'].map((verb) => answerTo(`requests/${request}/${verb}`, {})),
    ]).then((all) => all.map((one) => one.replaceAll(name, '').replace(request, '').replace(decision, '')))
  expect(await about('hush', others.id, othersDecision)).toEqual(
    await about('absent', randomUUID(), randomUUID()),
  )
})

test('the command asks, approves and explains with no role, and revoke ends the grant', async () => {
  const as =
    (subject) =>
    async (...args) =>
      runCommand(args, {
        env: {
          TOOLPLANE_API: stack.endpoints.api,
          TOOLPLANE_TOKEN: await stack.token(subject, { api: true, groups }),
        },
      })
  const [cy, sam, admin] = [as('cy'), as('sam'), as('admin')]
  const { decisionId } = (await errorOf('a/docs', 'cy', toolCall('delete_doc'))).data
  await logged(decisionId)
  const [tools, explained, entry] = await Promise.all([
    cy('tools'),
    cy('explain', decisionId),
    cy('connect', 'a/docs'),
  ])
  expect(tools.stdout).toMatch(/a\/docs +delete_doc +requestable/)
  expect(explained.stdout).toMatch(/Refused.*toolplane request a\/docs delete_doc /s)
  expect(entry.stdout).toContain(stack.routeUrl('a/docs'))

  const { id } = JSON.parse((await cy('request', 'a/docs', 'delete_doc', '-m', 'INC-2', '-o', 'json')).stdout)
  const [listed, own] = await Promise.all([sam('requests', '--state', 'pending'), cy('approve', id)])
  expect(listed.stdout).toMatch(new RegExp(`${id} +pending +user:cy +a/docs +delete_doc +1h +INC-2`))
  expect(own).toMatchObject({ code: 3, stderr: expect.stringContaining('their own') })
  const unconfirmed = await Promise.all([sam('approve', id), sam('approve', id, '-o', 'json')])
  expect(unconfirmed.map(({ code }) => code)).toEqual([2, 2])
  expect((await sam('approve', id, '--yes')).stdout).toMatch(
    /Gains, for 1h.*\n {2}delete_doc\n.*approved by user:sam/,
  )

  const answers = await Promise.all([
    cy('what-can'),
    cy('what-can', 'user:cy'),
    cy('explain', 'user:cy', 'a_docs__delete_doc'),
    cy('what-can', 'user:ann'),
  ])
  expect(answers.map(({ code }) => code)).toEqual([0, 0, 0, 3])
  for (const { stdout } of answers.slice(0, 2))
    expect(stdout).toMatch(/user:cy +a\/docs +delete_doc +ToolGrant.*until/)
  expect(answers[2].stdout).toContain('Allowed')
  expect((await cy('requests', id)).stdout).toContain('Its grant ends at')
  expect((await admin('revoke', 'user:cy', 'a/docs')).stdout).toContain(`request-${id} deleted`)
  expect((await cy('requests', id)).stdout).toContain('Its grant was revoked.')

  await stack.apply(policy('a/brief', 'wiki', { requesters: ['user:cy'], maxDuration: '30m' }))
  const brief = await cy('request', 'a/wiki', 'delete_doc', '-m', 'INC-3', '-o', 'json')
  expect(JSON.parse(brief.stdout).duration).toBe('30m')
})

test('the log marks the calls that break-glass covers', async () => {
  await stack.apply(grant('a/gus', 'wiki', ['user:gus'], { tools: ['get_doc'] }))
  const gus = await stack.clientAs('gus')
  const idToken = await consoleIdToken(stack, 'gus')
  const { id } = await gus.requests.ask({ ...asked, route: 'a/wiki', idToken }, { wait: 'enforced' })
  const session = await stack.mcp('a/wiki', 'gus')
  for (const name of ['delete_doc', 'get_doc']) await session.callTool({ name })
  const calls = await eventually(async () => {
    const { items } = await stack.client.decisions({ caller: 'user:gus', method: 'tools/call' })
    return items.length === 2 && items
  })
  expect(calls.map(({ tool, breakGlass }) => [tool, breakGlass])).toEqual([
    ['get_doc', undefined],
    ['delete_doc', id],
  ])
})

test('where the gateway names people otherwise, no one is shown what their name has there', async () => {
  await stack.client.apply(
    manifest('GatewayPolicy', 'tool-gateway/default', { auth: { identityClaim: 'email' } }),
  )
  expect((await ann.me.tools()).items).toEqual([])
  expect((await ann.me.decisions()).items).toEqual([])
  expect((await ann.me.requestPolicies({ route: 'a/docs' })).items).toHaveLength(1)
  await expect(ann.requests.ask(asked)).rejects.toMatchObject(refusal(409, /same identity claim/))
})
