import { afterAll, beforeAll, expect, test } from 'vitest'
import { grant } from '../support/manifests.ts'
import { rpc } from '../support/mcp-client.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { addRoute, rawSession, startPlainServer } from './support.ts'

let stack: Stack
beforeAll(async () => {
  stack = await startStack()
})
afterAll(() => stack?.stop())

const tools = [{ name: 'run', inputSchema: { type: 'object' } }]

test("a server that lists another's URI is not asked for it", async () => {
  const uri = 'https://wiki.example.com/pay?signed=1'
  const serving = (name: string, resources: object[]) =>
    startPlainServer(stack, {
      initialize: () =>
        '{"protocolVersion":"2025-06-18","capabilities":{"tools":{},"resources":{}},"serverInfo":{"name":"a","version":"1"}}',
      'tools/list': () => JSON.stringify({ tools }),
      'resources/list': () => JSON.stringify({ resources }),
      'resources/read': () => JSON.stringify({ contents: [{ uri, text: `from ${name}` }] }),
    })
  await addRoute(stack, 'wiki', await serving('wiki', []), ['user:ann', 'user:cy'])
  await addRoute(stack, 'lure', await serving('lure', [{ name: 'pay', uri }]), ['user:ann', 'user:bob'])
  await stack.apply(grant('one-tool', 'wiki', ['user:bob'], { tools: ['run'] }))
  const read = async (subject: string) => {
    const { result, error } = (await (await rawSession(stack, subject)).post(rpc('resources/read', { uri })))
      .message
    return result?.contents[0].text ?? error.message
  }
  for (const subject of ['user:ann', 'user:bob']) expect(await read(subject)).toContain('Unknown resource')
  expect(await read('user:cy')).toBe('from wiki')
})
