import { afterAll, beforeAll, expect, test } from 'vitest'
import { grant, manifest } from '../support/manifests.ts'
import { toolNames } from '../support/mcp-client.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'
import { addRoute, connect, modernOnly, text, textOf } from './support.ts'

let stack: Stack
let url: string
let work

const tools = [
  { name: 'createIssue', description: 'Opens a ticket in the tracker.' },
  { name: 'apple', description: 'Fetches red things.' },
  { name: 'pear', description: 'Fetches green things.' },
  {
    name: 'notify',
    inputSchema: { type: 'object', properties: { channel: { description: 'A Slack room' } } },
  },
  { name: 'secret_salaries', description: 'Shows what people are paid.' },
]
const alike = (colour: string) =>
  ['a', 'b', 'c', 'd'].map((name) => ({ name, description: `Paints it ${colour}.` }))

beforeAll(async () => {
  stack = await startStack()
  work = stack.keep(
    await startUpstream({ tools, onCall: (params) => text(JSON.stringify(params.arguments)) }),
  )
  await addRoute(stack, 'work', work.url, ['user:alice', 'user:bob', 'user:carol'], {
    tools: ['create*', 'apple', 'pear', 'notify'],
  })
  await stack.apply(manifest('Toolset', 'default/found', { routes: ['*'], search: true }))
  url = `${stack.endpoints.gateway}/_toolsets/default/found/mcp`
})
afterAll(() => stack.stop())

const found = async (client, query: string, limit?: number) =>
  (await client.callTool({ name: 'search_tools', arguments: { query, limit } })).structuredContent.tools.map(
    ({ name }) => name,
  )

test.each([{}, modernOnly])(
  'a client finds a tool by its name, description or arguments, and calls it',
  async (era) => {
    const alice = await connect(stack, 'user:alice', { url, ...era })
    expect(await toolNames(alice)).toEqual(['call_tool', 'search_tools'])
    for (const query of ['creating issues', 'open tickets'])
      expect(await found(alice, query)).toEqual(['work__createIssue'])
    expect(await found(alice, 'slack')).toEqual(['work__notify'])
    expect(await found(alice, 'green things', 1)).toEqual(['work__pear'])
    const called = await alice.callTool({
      name: 'call_tool',
      arguments: { name: 'work__notify', arguments: { channel: 'a' } },
    })
    expect(textOf(called)).toBe('{"channel":"a"}')
  },
)

test('a tool that the caller may not call is neither found nor called', async () => {
  const alice = await connect(stack, 'user:alice', { url })
  expect(await found(alice, 'salaries paid')).toEqual([])
  for (const name of ['work__secret_salaries', 'call_tool'])
    expect(await alice.callTool({ name: 'call_tool', arguments: { name } })).toMatchObject({ isError: true })
  expect(work.calls()).not.toContain('secret_salaries')

  await stack.apply(grant('more', 'work', ['user:alice'], { tools: ['secret_*'] }))
  expect(await found(alice, 'salaries paid')).toEqual(['work__secret_salaries'])
  await stack.delete('ToolGrant', 'more')
  expect(await found(alice, 'salaries paid')).toEqual([])
})

test("the order depends on the caller's own tools, and on no one else's", async () => {
  const [alice, bob, carol] = await Promise.all(
    ['alice', 'bob', 'carol'].map((name) => connect(stack, `user:${name}`, { url })),
  )
  const before = await found(alice, 'red green')
  for (const [colour, subject] of [
    ['red', 'user:bob'],
    ['green', 'user:carol'],
  ]) {
    await addRoute(
      stack,
      `paint-${subject.slice(5)}`,
      stack.keep(await startUpstream({ tools: alike(colour) })).url,
      [subject],
    )
    expect(await found(subject === 'user:bob' ? bob : carol, 'red green', 1)).toEqual([
      colour === 'red' ? 'work__pear' : 'work__apple',
    ])
    expect(await found(alice, 'red green')).toEqual(before)
  }
})

test.each([
  ['search_tools', {}],
  ['search_tools', { query: 'x'.repeat(1001) }],
  ['search_tools', { query: 'a', limit: 0 }],
  ['call_tool', { name: 'work__notify', arguments: '{}' }],
])('%s with wrong arguments says what is wrong, case %#', async (name, args) => {
  const result = await (await connect(stack, 'user:alice', { url })).callTool({ name, arguments: args })
  expect([result.isError, textOf(result)]).toEqual([
    true,
    expect.stringMatching(/at (query|limit|arguments)/),
  ])
})

test("call_tool runs nothing when a tool's arguments are given beside its name", async () => {
  const alice = await connect(stack, 'user:alice', { url })
  for (const misplaced of [{ dryRun: true }, { args: { dryRun: true } }]) {
    const result = await alice.callTool({
      name: 'call_tool',
      arguments: { name: 'work__apple', ...misplaced },
    })
    expect([result.isError, textOf(result)]).toEqual([true, expect.stringContaining('inside "arguments"')])
  }
  expect(work.calls()).not.toContain('apple')
})

test('an unknown name sends the model to search_tools, whether or not the tool exists', async () => {
  const alice = await connect(stack, 'user:alice', { url })
  for (const name of ['apple', 'absent__apple', 'paint-bob__a'])
    expect(textOf(await alice.callTool({ name: 'call_tool', arguments: { name } }))).toBe(
      `Unknown tool: ${name}. Use a name that search_tools returned, or ask an administrator for access.`,
    )
})
