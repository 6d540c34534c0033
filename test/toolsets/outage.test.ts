import { afterAll, beforeAll, expect, test } from 'vitest'
import { untilCatalogued } from '../support/both-ways.ts'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { connectMcp, toolNames } from '../support/mcp-client.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { startTcpProxy } from '../support/tcp-proxy.ts'
import { startUpstream } from '../support/upstream.ts'

let stack: Stack
let toolsets
beforeAll(async () => {
  stack = await startStack()
  toolsets = stack.gateways.get('tool-gateway/default').toolsets
  const { url } = stack.keep(await startUpstream())
  await stack.apply(
    route('docs', url),
    route('notes', url),
    manifest('RoutePolicy', 'notes', { serverId: 'my_notes' }),
    grant('docs', 'docs', ['user:ann', 'user:bob'], { tools: ['get_*'] }),
    grant('notes', 'notes', ['user:ann'], { tools: ['list_docs'] }),
  )
  for (const id of ['docs', 'my_notes']) await untilCatalogued(stack, id)
})
afterAll(() => stack?.stop())

async function connect(subject) {
  const client = await connectMcp(`${stack.endpoints.gateway}/mcp`, { token: await stack.token(subject) })
  stack.keep({ stop: () => client.close() })
  return client
}

test('a replica that is cut off lists no revoked tool once the revocation is enforced', async () => {
  const nats = stack.keep(await startTcpProxy(stack.endpoints.nats))
  await toolsets.start({ NATS_URL: nats.url })
  await eventually(() => toolsets.running.leased())
  const bob = await connect('bob')
  expect(await toolNames(bob)).toEqual(['docs__get_doc', 'docs__get_secret'])
  nats.blackhole()
  await stack.apply(
    route('docs', (await stack.get('ToolRoute', 'docs')).spec.upstream.external.url, {
      toolFilter: { deny: ['get_secret'] },
    }),
  )
  expect(await toolNames(bob)).toEqual(['docs__get_doc'])
  await toolsets.start()
  await stack.ready()
})

test('with NATS and the control services down, lists and calls go on, also after a restart', async () => {
  const ann = await connect('ann')
  const names = await toolNames(ann)
  expect(names).toEqual(['docs__get_doc', expect.stringMatching(/^my_notes_list_docs_/)])
  const { authzBridge, ...control } = stack.services
  for (const part of [...Object.values(control), stack.servers.nats]) await part.stop()
  await eventually(() => !toolsets.running.leased())

  const works = async (client) => {
    for (const name of names) expect((await client.callTool({ name })).content[0].text).toMatch(/^called /)
    expect(await toolNames(client)).toEqual(names)
    expect((await client.callTool({ name: 'docs__delete_doc' })).isError).toBe(true)
  }
  await works(ann)
  await toolsets.start()
  await works(ann)
  await works(await connect('ann'))
})
