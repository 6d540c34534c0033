import { randomUUID } from 'node:crypto'
import { limits } from '@toolplane/model'
import { expect, test } from 'vitest'
import { answerWith, definition, startLister } from '../../../test/support/scripted-upstream.ts'
import { startUpstream } from '../../../test/support/upstream.ts'
import { kept, probeAt } from './rig.ts'

const page = (names: string, nextCursor?) => ({
  tools: [...names].map((name) => definition(name)),
  nextCursor,
})
const byCursor = (pages) => (cursor) => pages[cursor ?? 'start']
const inTurn =
  (...pages) =>
  () =>
    pages.shift()

test.for([
  ['one page', byCursor({ start: page('ab', null) }), 'ab', false],
  ['empty pages', inTurn(page('', '1'), page('a', '2'), page('', '3'), page('b', '4'), page('')), 'ab', true],
  ['only an empty second page', inTurn(page('ab', '1'), page('')), 'ab', false],
  ['an empty cursor that leads on', byCursor({ start: page('a', ''), '': page('b') }), 'ab', true],
  ['an empty cursor that starts again', () => page('ab', ''), 'ab', false],
  ['an empty cursor that is refused', byCursor({ start: page('ab', '') }), 'ab', false],
  ['a cursor that is ignored', () => page('ab', 'next'), 'ab', false],
  ['one cursor for every page', inTurn(page('a', 'next'), page('b', 'next'), page('c')), 'abc', true],
  ['a loop', byCursor({ start: page('a', 'x'), x: page('b', 'y'), y: page('c', 'x') }), 'abc', true],
  ['new cursors for ever', (cursor) => page(cursor ? 'b' : 'a', randomUUID()), 'ab', true],
  ['a tool on two pages', inTurn(page('ab', '1'), page('b', '2'), page('bc')), 'abc', true],
])('a list with %s is read whole', async ([, list, names, paged]) => {
  const upstream = await kept(startLister(list))
  expect(await probeAt(upstream.url)).toMatchObject({ reason: 'Listed', names: [...names], paged })
})

test('a page that fails gives no list, which would take the rest out of the catalog', async () => {
  const upstream = await kept(startLister(inTurn(page('a', '1'))))
  expect(await probeAt(upstream.url)).toMatchObject({ reason: 'UpstreamNotMcp', names: undefined })
})

test('a tool that the proxy cannot read is named, in ASCII, and the rest are listed', async () => {
  const tools = [definition('a'), { name: 'bär\u001b' }, null, definition('c', { title: '\ud83d' })]
  const upstream = await kept(startLister(() => ({ tools })))
  expect(await probeAt(upstream.url)).toMatchObject({
    reason: 'ToolUnreadable',
    message: `tool "b\\u00e4r\\u001b" has no valid inputSchema, an item is not an object, tool "c" holds a lone surrogate, so the proxy fails every caller's whole list`,
    names: ['a'],
  })
})

test('the message fits, however many such tools there are', async () => {
  const tools = Array.from({ length: 50 }, (_, n) => ({ name: `${n}${'é'.repeat(1000)}` }))
  const { message } = await probeAt((await kept(startLister(() => ({ tools })))).url)
  expect(message).toContain('and 47 more')
  expect(message.length).toBeLessThanOrEqual(limits.probeMessageLength)
})

test('such a tool is not named if its name holds the credential', async () => {
  const token = { value: 'a-long-secret', header: 'authorization', prefix: 'Bearer ' }
  const upstream = await kept(startLister(() => ({ tools: [{ name: `x ${token.value}` }] })))
  const answer = await probeAt(upstream.url, { token })
  expect(answer.reason).toBe('CredentialEchoed')
  expect(JSON.stringify(answer)).not.toContain(token.value)
})

test('a later tool that is too large to keep is said to be missing', async () => {
  const tools = ['a', { name: 'b', description: 'x'.repeat(limits.toolDefinitionBytes) }]
  expect(await probeAt((await kept(startUpstream({ tools, pageSize: 1 }))).url)).toMatchObject({
    reason: 'PagesMissing',
    message: expect.stringContaining('tool "b"'),
    names: ['a', 'b'],
  })
})

test('paged prompts are said to be missing, and no other list can spoil the tools', async () => {
  const results = {
    initialize: {
      protocolVersion: '2025-06-18',
      capabilities: { tools: {}, prompts: {}, resources: {} },
      serverInfo: { name: 'docs', version: '1' },
    },
    'tools/list': page('a'),
    'prompts/list': { prompts: [], nextCursor: '2' },
  }
  const upstream = await kept(
    startUpstream({
      intercept: ({ message }, response) =>
        results[message.method]
          ? answerWith(response, message, results[message.method])
          : response.writeHead(message.id === undefined ? 202 : 500).end(),
    }),
  )
  expect(await probeAt(upstream.url)).toMatchObject({
    reason: 'PagesMissing',
    message: "callers' lists lack all but the first page of its prompts",
    names: ['a'],
  })
  results['resources/list'] = { resources: [], padding: 'x'.repeat(limits.probeBytes) }
  expect((await probeAt(upstream.url)).names).toEqual(['a'])
})
