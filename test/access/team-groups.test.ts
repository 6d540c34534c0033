import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { bothWays, type Through, untilCatalogued, ways } from '../support/both-ways.ts'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route, team } from '../support/manifests.ts'
import { runCommand } from '../support/run-command.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

let stack: Stack
let through: Through
const developers = (...members) => stack.apply(team('developers', members))

beforeAll(async () => {
  stack = await startStack()
  const { url } = stack.keep(await startUpstream())
  through = await bothWays(stack)
  await stack.apply(
    team('developers', []),
    manifest('GatewayPolicy', 'tool-gateway/default', { agentClients: { 'bot-client': 'bot' } }),
    manifest('AgentGrant', 'bot', { agent: 'bot', subjects: ['team:developers'] }),
    manifest('RoleGrant', 'default/developers', { role: 'viewer', subjects: ['team:developers'] }),
    route('docs', url),
    grant('docs', 'docs', ['team:developers', 'agent:bot']),
    // The route names this group whatever the team holds, so its item in the bridges' index stays the same.
    route('named', url),
    grant('named', 'named', ['team:developers']),
    manifest('ToolGrant', 'default/other', { route: 'named', subjects: ['group:eng'], tools: ['other'] }),
    route('open', url),
    grant('open', 'open', ['user:*', 'agent:bot']),
  )
  for (const name of ['docs', 'named', 'open']) await untilCatalogued(stack, name)
})
afterAll(() => stack?.stop())

describe.each(ways)('%s', (way) => {
  const call = (name, groups = ['eng'], claims = {}) =>
    through(way, name, 'alice', { groups, claims }).call('get_doc')
  const answers = () =>
    Promise.all([call('docs'), call('named'), call('open', ['eng'], { azp: 'bot-client' })])

  test("a group has the team's routes and agents from when it joins until it leaves", async () => {
    await developers('group:sales')
    const refusals = await answers()
    expect(refusals).not.toContain('allowed')
    await developers('group:sales', 'group:eng')
    expect(await answers()).toEqual(['allowed', 'allowed', 'allowed'])
    expect(await call('docs', ['other', 'developers'])).toBe('no_route_grant')
    await developers('group:sales')
    expect(await answers()).toEqual(refusals)
  })

  test('a Block holds for someone who is in the team by a group', async () => {
    await developers('group:eng')
    await stack.apply(manifest('Block', 'alice', { subjects: ['user:alice'] }))
    expect(await call('docs')).toBe('blocked')
    await stack.delete('Block', 'alice')
  })
})

test('a plan tells what a group gains by joining', async () => {
  await developers()
  const { access, warnings } = await stack.client.apply([team('developers', ['group:eng'])], { dryRun: true })
  expect(access.gained).toContainEqual({ subject: 'group:eng', route: 'default/docs', tool: 'get_doc' })
  expect(warnings.map(({ message }) => message)).toContain(
    'group:eng will have the viewer role in namespace default',
  )
})

test("answers and roles follow a token's groups into the team, also in the past", async () => {
  const { revision } = await developers('group:eng')
  const asked = { subject: 'user:alice', route: 'default/docs', tool: 'get_doc' }
  expect(await stack.client.explain(asked)).toMatchObject({ allowed: false, notes: [{ code: 'groups' }] })
  expect(await stack.client.explain({ ...asked, group: ['eng'] })).toMatchObject({
    allowed: true,
    openFga: { status: 'agrees' },
  })
  const alice = await stack.clientAs('alice', { groups: ['eng'] })
  expect((await alice.whoAmI()).namespaces).toEqual([{ namespace: 'default', role: 'viewer' }])

  await developers()
  expect((await alice.whoAmI()).namespaces).toEqual([])
  const past = await stack.client.whatCan({ subject: 'user:alice', group: ['eng'], asOf: String(revision) })
  expect(past.items.map(({ route }) => route)).toContain('default/docs')
})

test('a team holds at most 100 groups', async () => {
  const groups = Array.from({ length: 101 }, (_, n) => `group:g${n}`)
  await expect(developers(...groups)).rejects.toThrow('at most 100 groups')
})

test('who-can and the report show whom the reader could have seen with a group in the log', async () => {
  const { url } = stack.keep(await startUpstream())
  await stack.apply(
    team('developers', ['group:seen', 'group:unseen']),
    route('other/wiki', url),
    grant('other/wiki', 'wiki', ['group:seen']),
    manifest('RoleGrant', 'default/vera', { role: 'viewer', subjects: ['user:vera'] }),
  )
  await through('leased', 'docs', 'bob', { groups: ['seen'] }).call('get_doc')
  await through('leased', 'other/wiki', 'carol', {
    groups: ['seen'],
    claims: { preferred_username: 'Carol C' },
  }).call('get_doc')
  const asked = { route: 'default/docs', tool: 'get_doc' }
  const seenIn = ({ items }) =>
    Object.fromEntries(
      items
        .filter((row) => row.seenWithGroup && row.route === asked.route)
        .map((row) => [row.subject, row.seenWithGroup]),
    )
  const both = {
    'group:seen': {
      subjects: ['user:bob', 'user:carol'],
      total: 2,
      displayNames: { 'user:carol': 'Carol C' },
    },
  }
  await eventually(async () => expect(seenIn(await stack.client.whoCan(asked))).toEqual(both))
  expect(seenIn(await stack.client.accessReport({}))).toEqual(both)
  expect(seenIn(await stack.client.accessReport({ from: new Date().toISOString() }))).toEqual({})
  expect((await stack.client.whoCan(asked)).items.map(({ subject }) => subject)).not.toContain('user:bob')

  const vera = await stack.clientAs('vera')
  for (const answer of [await vera.whoCan(asked), await vera.accessReport({})])
    expect(seenIn(answer)).toEqual({ 'group:seen': { subjects: ['user:bob'], total: 1 } })

  const env = { TOOLPLANE_API: stack.endpoints.api, TOOLPLANE_TOKEN: stack.endpoints.token }
  expect((await runCommand(['who-can', 'docs'], { env })).stdout).toContain(
    'not lists of members:\n  group:seen: user:bob, user:carol (Carol C)\n',
  )
  await stack.apply(grant('direct', 'docs', ['user:bob']))
  expect((await runCommand(['revoke', 'user:bob', 'docs'], { env })).stderr).toContain(
    'if their token holds group:seen, of team:developers',
  )
})
