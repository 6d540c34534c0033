import { afterAll, beforeAll, expect, test } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { grant, route } from '../support/manifests.ts'
import { connectMcp, toolNames } from '../support/mcp-client.ts'
import { answerWith } from '../support/scripted-upstream.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

let stack
beforeAll(async () => {
  stack = await startStack()
})
afterAll(() => stack?.stop())

async function serverOf(protocolVersion: string) {
  const greeting = { protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 'a', version: '1' } }
  const intercept = ({ message }, response) =>
    message?.method === 'initialize' && answerWith(response, message, greeting)
  return stack.keep(await startUpstream({ tools: ['a'], intercept }))
}

async function catalogued(name: string, url: string) {
  await stack.apply(route(name, url), grant(name, name, ['user:alice']))
  await eventually(async () => {
    const { conditions } = (await stack.get('ToolRoute', name)).status
    expect(conditions).toContainEqual(expect.objectContaining({ type: 'Catalogued', reason: 'Listed' }))
  })
  // A later revision is enforced only after the catalog's.
  await stack.apply(grant(name, name, ['user:alice'], { tools: ['a', `b${new URL(url).port}`] }))
}

async function listAsNewClient(name: string, subject = 'alice') {
  const credentials = { token: await stack.token(subject) }
  const client = await connectMcp(stack.routeUrl(name), credentials, { versionNegotiation: { mode: 'auto' } })
  return toolNames(client).finally(() => client.close())
}

test("a new client's server/discover does not reach an older server, but reaches the next one", async () => {
  const [older, newer] = [await serverOf('2025-03-26'), await serverOf('2025-11-25')]
  await catalogued('moving', older.url)
  expect(await listAsNewClient('moving')).toEqual(['a'])
  expect(older.received('server/discover')).toEqual([])
  await expect(listAsNewClient('moving', 'bob')).rejects.toThrow(/403/)

  await catalogued('moving', newer.url)
  expect(await listAsNewClient('moving')).toEqual(['a'])
  expect(newer.received('server/discover')).toHaveLength(1)
})

test('nor any server over SSE', async () => {
  const upstream = stack.keep(await startUpstream({ tools: ['a'] }))
  await catalogued('sse', upstream.sseUrl)
  expect(await listAsNewClient('sse')).toEqual(['a'])
  expect(upstream.received('server/discover')).toEqual([])
})
