import { afterAll, beforeAll, expect, test } from 'vitest'
import { untilCatalogued } from '../support/both-ways.ts'
import { shiftProcessClock } from '../support/clocks.ts'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route, team } from '../support/manifests.ts'
import { openRawSession, rpc, toolCall } from '../support/mcp-client.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

let stack: Stack
let docs
beforeAll(async () => {
  stack = await startStack()
  docs = stack.keep(await startUpstream())
  await stack.apply(route('docs', docs.url), manifest('RoutePolicy', 'docs', { pinTools: true }))
  await untilCatalogued(stack, 'docs')
})
afterAll(() => stack?.stop())

/** A session with its stream open. */
async function listening(subject, path = '/mcp') {
  const [url, token] = [stack.endpoints.gateway + path, await stack.token(subject)]
  const { id, post } = await openRawSession(url, { token })
  const leaving = new AbortController()
  const { body } = await fetch(url, {
    headers: { authorization: `Bearer ${token}`, accept: 'text/event-stream', 'mcp-session-id': id },
    signal: leaving.signal,
  })
  const heard = []
  const ended = body
    .pipeThrough(new TextDecoderStream())
    .pipeTo(new WritableStream({ write: (text) => void heard.push(text) }))
    .catch(() => {})
  stack.keep({ stop: () => leaving.abort() })
  return {
    post,
    ended,
    changes: () => heard.join('').split('notifications/tools/list_changed').length - 1,
    list: async () => (await post(rpc('tools/list'))).message.result.tools.map(({ name }) => name),
  }
}

test('a grant and its revocation reach their person alone, and the new tool can be called at once', async () => {
  await stack.apply(grant('bea', 'docs', ['user:bea'], { tools: ['list_*'] }))
  const [ann, bea] = [await listening('ann'), await listening('bea')]
  expect(await ann.list()).toEqual([])

  await stack.client.apply(grant('ann', 'docs', ['user:ann'], { tools: ['get_doc'] }))
  await eventually(() => ann.changes() === 1)
  expect((await ann.post(toolCall('docs__get_doc'))).message.result.content[0].text).toBe('called get_doc')
  expect(await ann.list()).toEqual(['docs__get_doc'])

  await stack.delete('ToolGrant', 'ann')
  expect(await ann.list()).toEqual([])
  await eventually(() => ann.changes() === 2)

  // Her stream is in order, so an earlier message would have come before this one.
  await stack.apply(team('late', ['user:bea']), grant('late', 'docs', ['team:late'], { tools: ['get_doc'] }))
  await eventually(() => bea.changes() > 0)
  expect([bea.changes(), await bea.list()]).toEqual([1, ['docs__get_doc', 'docs__list_docs']])
})

test('an approval is told to those who gain the tool', async () => {
  await stack.apply(grant('cy', 'docs', ['user:cy'], { tools: ['new_*'] }))
  const cy = await listening('cy')
  docs.tools = [...docs.tools, 'new_tool']
  await stack.client.refreshTools('docs', { wait: 'enforced' })
  expect(await cy.list()).toEqual([])
  const { items } = await stack.client.tools('docs')
  await stack.client.approveTools('docs', [items.find(({ name }) => name === 'new_tool').digest])
  await eventually(() => cy.changes() === 1)
  expect(await cy.list()).toEqual(['docs__new_tool'])
})

test("a Block ends its person's stream, and a Toolset's deletion everyone's", async () => {
  await stack.apply(manifest('Toolset', 'short-lived', { routes: ['docs'] }))
  const [dan, eve] = [await listening('dan'), await listening('eve', '/_toolsets/default/short-lived/mcp')]
  await stack.apply(manifest('Block', 'dan', { subjects: ['user:dan'] }))
  await dan.ended
  expect((await dan.post(rpc('tools/list'))).status).toBe(403)
  await stack.delete('Toolset', 'short-lived')
  await eve.ended
  expect((await eve.post(rpc('tools/list'))).status).toBe(404)
})

test('a grant that ends is told of, and leaves the list, while no one is there to record that', async () => {
  const fay = await listening('fay')
  const lifetimeMs = 600_000
  const expiresAt = new Date(Date.now() + lifetimeMs).toISOString()
  await stack.apply(grant('fay', 'docs', ['user:fay'], { tools: ['get_doc'], expiresAt }))
  expect(await fay.list()).toEqual(['docs__get_doc'])
  await eventually(() => fay.changes() === 1)
  await stack.services.routeService.stop()
  shiftProcessClock(lifetimeMs)
  await eventually(() => fay.changes() === 2)
  expect(await fay.list()).toEqual([])
  await stack.services.routeService.start()
})
