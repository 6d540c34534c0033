import { toolsetToolName } from '@toolplane/model'
import fc from 'fast-check'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { untilCatalogued } from '../support/both-ways.ts'
import { grant, manifest, route, team } from '../support/manifests.ts'
import { openRawSession, rpc, toolCall } from '../support/mcp-client.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

const seed = 19
const unit = fc.constantFrom(...'ab_-. é/*')
const odd = fc.sample(fc.string({ unit, minLength: 1, maxLength: 4 }), { seed, numRuns: 3 })
const approved = [...new Set(['get_a', 'b__get_a', `get_${'long'.repeat(20)}`, ...odd])]
/** On a pinned route it awaits approval. */
const late = 'get_late'
const tools = [...approved, late]

/** With dots as underscores and nothing more, these would share names. */
const routes = [
  { key: 'a/b', serverId: 'a.b' },
  { key: 'a/twin', serverId: 'a_b', pinTools: true },
  { key: 'c/d', serverId: 'a.b__b' },
]

const entries = (minLength) => fc.subarray([...tools, 'get_*', '*a', '?', '*'], { minLength, maxLength: 2 })
const perhaps = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 3 })
const grantTo = (...subjects) =>
  fc.record({ subject: fc.constantFrom(...subjects), tools: perhaps(entries(1)) })
const people = grantTo('user:alice', 'team:sre', 'group:dev', 'user:*', 'user:bob')
const onRoute = fc.record({
  filter: fc.record({ allow: perhaps(entries(2)), deny: perhaps(entries(0)) }),
  grants: fc.tuple(people, people, grantTo('agent:bot', 'agent:other')),
})
const states = fc.record({
  each: fc.tuple(...routes.map(() => onRoute)),
  holds: fc.constantFrom(
    { globs: ['*/*'], keys: ['a/b', 'a/twin', 'c/d'] },
    { globs: ['*'], keys: ['a/b', 'a/twin'] },
    { globs: ['twin', 'c/?'], keys: ['a/twin', 'c/d'] },
  ),
  members: fc.constantFrom(['user:alice'], ['user:bob']),
  agentUsers: fc.constantFrom(['group:dev'], ['team:sre']),
})

const callers = [
  ['alice', { groups: ['dev'] }],
  ['alice', { groups: ['dev'], claims: { azp: 'app' } }],
  ['bob', {}],
]

let stack: Stack
const urls = new Map()

beforeAll(async () => {
  stack = await startStack()
  await stack.apply(manifest('GatewayPolicy', 'tool-gateway/default', { agentClients: { app: 'bot' } }))
  for (const { key, ...policy } of routes) {
    const onCall = ({ name }) => ({ content: [{ type: 'text', text: `${key} ${name}` }] })
    const upstream = stack.keep(await startUpstream({ tools: approved, onCall }))
    urls.set(key, upstream.url)
    await stack.apply(route(key, upstream.url), manifest('RoutePolicy', key, policy))
    await untilCatalogued(stack, policy.serverId)
    upstream.tools = tools
    const [namespace, name] = key.split('/')
    await stack.client.refreshTools(name, { namespace, wait: 'enforced' })
  }
})
afterAll(() => stack?.stop())

const answerOf = async (session, name) => {
  const { result } = (await session.post(toolCall(name))).message ?? {}
  return result && !result.isError ? result.content[0].text : undefined
}

/** What the route itself lets through, found by calling every tool. */
async function callableOn({ key }, token) {
  const session = await stack.session(key, undefined, { token }).catch(() => undefined)
  const answers = await Promise.all(tools.map((tool) => session && answerOf(session, tool)))
  return tools.filter((_, at) => answers[at])
}

test('a Toolset lists exactly what its routes let the caller call, and each name calls its own tool', async () => {
  const sizes = new Set()
  const agree = async ({ each, holds, members, agentUsers }) => {
    await stack.apply(
      manifest('Toolset', 'a/set', { routes: holds.globs }),
      team('sre', members),
      manifest('AgentGrant', 'bot', { agent: 'bot', subjects: agentUsers }),
      ...routes.flatMap(({ key }, index) => [
        route(key, urls.get(key), { toolFilter: each[index].filter }),
        ...each[index].grants.map(({ subject, tools }, at) =>
          grant(`${key}-${at}`, key.split('/')[1], [subject], { tools }),
        ),
      ]),
    )
    for (const [subject, options] of callers) {
      const token = await stack.token(subject, options)
      const session = await openRawSession(`${stack.endpoints.gateway}/_toolsets/a/set/mcp`, { token })
      const listed = (await session.post(rpc('tools/list'))).message.result.tools.map(({ name }) => name)
      const expected = {}
      for (const member of routes.filter(({ key }) => holds.keys.includes(key))) {
        for (const tool of await callableOn(member, token))
          expected[toolsetToolName(member.serverId, tool)] = `${member.key} ${tool}`
      }
      expect(listed.toSorted()).toEqual(Object.keys(expected).sort())

      const every = routes.flatMap(({ serverId }) => tools.map((tool) => toolsetToolName(serverId, tool)))
      const answers = await Promise.all(every.map(async (name) => [name, await answerOf(session, name)]))
      expect(Object.fromEntries(answers.filter(([, answer]) => answer))).toEqual(expected)
      expect(listed).not.toContain(toolsetToolName('a_b', late))
      sizes.add(listed.length)
    }
  }
  await fc.assert(fc.asyncProperty(states, agree), { seed, numRuns: 12, endOnFailure: true })
  expect(sizes.size).toBeGreaterThan(5)
}, 300_000)
