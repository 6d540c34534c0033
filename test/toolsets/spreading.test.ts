// Lists, while a change has reached some parts and not others.
import { once } from 'node:events'
import { request } from 'node:http'
import { json } from 'node:stream/consumers'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { grant, route } from '../support/manifests.ts'
import { rpc } from '../support/mcp-client.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { startTcpProxy } from '../support/tcp-proxy.ts'
import { startUpstream } from '../support/upstream.ts'
import { addReplica, addRoute, postAt, rawSession } from './support.ts'

let stack: Stack
let mail
const both = ['mail__read', 'mail__send']
const namesIn = ({ message }) => message.result.tools.map(({ name }) => name)

beforeAll(async () => {
  stack = await startStack()
  mail = stack.keep(
    await startUpstream({
      tools: ['read', 'send'],
      intercept: ({ headers }, response) => !headers.authorization && !!response.writeHead(401).end(),
    }),
  )
  await stack.apply(route('mail', mail.url), grant('ann', 'mail', ['user:ann']))
})
afterAll(() => stack?.stop())

test('what a bridge listed before it heard of a revocation is not kept', async () => {
  const { authzBridge } = stack.services
  const nats = stack.keep(await startTcpProxy(stack.endpoints.nats))
  const ann = await rawSession(stack, 'user:ann')
  const list = async () => namesIn(await ann.post(rpc('tools/list')))
  await eventually(async () => expect(await list()).toEqual(both))
  async function restartBridge(settings?) {
    await authzBridge.start(settings)
    await eventually(() => authzBridge.running.leased())
    // The proxy redials it in its own time.
    await eventually(async () => (await stack.session('mail', 'user:ann')).id)
  }
  await restartBridge({ NATS_URL: nats.url })

  nats.blackhole()
  let enforced = false
  const applying = stack.apply(route('mail', mail.url, { toolFilter: { deny: ['send'] } })).finally(() => {
    enforced = true
  })
  while (!enforced) await list()
  await applying
  expect(await list()).not.toContain('mail__send')
  await restartBridge()
  await stack.apply(route('mail', mail.url))
})

test('what was listed before the tuples were written is not kept', async () => {
  const { tupleSyncer } = stack.services
  const openFga = stack.keep(await startTcpProxy(stack.endpoints.openfga.url))
  await tupleSyncer.start({ OPENFGA_URL: openFga.url })
  await stack.apply(grant('bob', 'mail', ['user:bob']), grant('cy', 'mail', ['user:cy'], { tools: ['read'] }))
  const [bob, cy] = [await rawSession(stack, 'user:bob'), await rawSession(stack, 'user:cy')]

  openFga.blackhole()
  const swap = [grant('bob', 'mail', ['user:bob'], { tools: ['read'] }), grant('cy', 'mail', ['user:cy'])]
  await stack.client.apply(swap)
  const replica = await addReplica(stack)
  const lists = () =>
    Promise.all([bob, cy].map(async (caller) => namesIn(await postAt(replica, caller, rpc('tools/list')))))
  expect(await lists()).toEqual([both, ['mail__read']])
  openFga.restore()
  await stack.apply(swap, grant('dee', 'mail', ['user:dee']))
  const [bobs] = await lists()
  expect(bobs).toEqual(['mail__read'])
  await eventually(async () => expect(await lists()).toEqual([['mail__read'], both]), 10_000)
})

test('a list whose request was slow to arrive holds nothing that was revoked meanwhile', async () => {
  await addRoute(stack, 'docs', stack.keep(await startUpstream()).url, ['user:eve'])
  const [replica, eve] = [await addReplica(stack), await rawSession(stack, 'user:eve')]
  expect(namesIn(await postAt(replica, eve, rpc('tools/list')))).toContain('docs__get_doc')
  const headers = {
    ...replica.headers,
    ...eve.credentials.headers,
    accept: 'application/json, text/event-stream',
    'content-type': 'application/json',
    expect: '100-continue',
  }
  const sending = request(replica.url, { method: 'POST', headers })
  await once(sending, 'continue')
  await stack.delete('ToolGrant', 'docs')
  const [response] = await once(sending.end(JSON.stringify(rpc('tools/list'))), 'response')
  expect(namesIn({ message: await json(response) })).toEqual([])
})
