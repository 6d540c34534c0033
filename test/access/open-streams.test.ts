import { text } from 'node:stream/consumers'
import { defaultGatewayKey } from '@toolplane/dev-env/boot/boot'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { rpc } from '../support/mcp-client.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

let stack: Stack
beforeAll(async () => {
  stack = await startStack()
  await stack.apply(manifest('GatewayPolicy', defaultGatewayKey, { agentClients: { 'bot-client': 'bot' } }))
})
afterAll(() => stack?.stop())

const version = '2026-07-28'
const listen = rpc('subscriptions/listen', {
  notifications: { toolsListChanged: true },
  _meta: {
    'io.modelcontextprotocol/protocolVersion': version,
    'io.modelcontextprotocol/clientInfo': { name: 'test', version: '1' },
    'io.modelcontextprotocol/clientCapabilities': {},
  },
})
const listenHeaders = {
  'content-type': 'application/json',
  'mcp-protocol-version': version,
  'mcp-method': listen.method,
}

/** A route of this name, on which the caller of this name has a stream open. */
async function openStream(name, { method = 'GET', claims = {}, headers = {} } = {}) {
  const held = []
  const upstream = stack.keep(
    await startUpstream({
      intercept(request, response) {
        if (!request.headers['x-test']) return false
        held.push(response)
        response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders()
        if (method === 'POST')
          say('notifications/subscriptions/acknowledged', { notifications: listen.params.notifications })
        return true
      },
    }),
  )
  function say(method, params = {}) {
    const _meta = { 'io.modelcontextprotocol/subscriptionId': listen.id }
    held[0].write(`data: ${JSON.stringify({ jsonrpc: '2.0', method, params: { ...params, _meta } })}\n\n`)
  }
  await stack.apply(route(name, upstream.url), grant(name, name, [`user:${name}`]))
  const token = await stack.token(name, { claims })
  const own =
    method === 'GET' ? { 'mcp-session-id': (await stack.session(name, name, { token })).id } : listenHeaders
  const leaving = new AbortController()
  const response = await fetch(stack.routeUrl(name), {
    method,
    headers: {
      authorization: `Bearer ${token}`,
      accept: 'application/json, text/event-stream',
      'x-test': '1',
      ...own,
      ...headers,
    },
    body: method === 'POST' ? JSON.stringify(listen) : undefined,
    signal: leaving.signal,
  })
  const events = response.body.pipeThrough(new TextDecoderStream()).values()
  const change = () => say('notifications/tools/list_changed')
  return {
    response,
    upstream,
    change,
    say,
    leave: () => leaving.abort(),
    async hears() {
      change()
      let heard = ''
      while (!heard.includes('list_changed')) heard += (await events.next()).value
      return heard
    },
    /** What else arrives until the stream ends. */
    rest: () => text(events),
    released: () => eventually(() => held[0].destroyed),
  }
}

const block = (subject) => stack.apply(manifest('Block', subject.replace(':', '-'), { subjects: [subject] }))

const endings = {
  blocked: (name) => block(`user:${name}`),
  revoked: (name) => stack.delete('ToolGrant', name),
  deleted: (name) => stack.delete('ToolRoute', name),
}

test.for(Object.keys(endings).flatMap((ending) => ['GET', 'POST'].map((method) => [method, ending])))(
  'a stream opened by %s carries nothing more once it is %s, and no other ends',
  async ([method, ending]) => {
    const name = `${ending}-${method.toLowerCase()}`
    const [stream, other] = [
      await openStream(name, { method }),
      await openStream(`${name}-other`, { method }),
    ]
    await stream.hears()
    await endings[ending](name)
    stream.change()
    expect(await stream.rest()).toBe('')
    await stream.released()
    await other.hears()
  },
)

test("quiet streams end too: a blocked agent's, and one whose token has expired", async () => {
  const agents = await openStream('through-agent', { claims: { azp: 'bot-client' } })
  await agents.hears()
  // The proxy takes a token for 60 seconds after its time.
  const expiring = await openStream('expiring', { claims: { exp: Math.floor(Date.now() / 1000) - 45 } })
  await block('agent:bot')
  expect(await Promise.all([agents.rest(), expiring.rest()])).toEqual(['', ''])
  await Promise.all([agents.released(), expiring.released()])
})

test("a program's stream ends when it is blocked under a person's name", async () => {
  await stack.apply(grant('of-program', 'program', ['service_account:sync']))
  const stream = await openStream('program', {
    claims: { appid: 'sync', idtyp: 'app', preferred_username: 'Sync' },
  })
  await stream.hears()
  await block('user:program')
  stream.change()
  expect(await stream.rest()).toBe('')
})

test('a client that leaves lets go of the upstream', async () => {
  const stream = await openStream('leaver')
  await stream.hears()
  stream.leave()
  expect(await stream.released()).toBe(true)
})

test("a client cannot skip the relay, and the relay's headers reach neither side", async () => {
  const stream = await openStream('forger', { headers: { 'x-toolplane-relay-token': 'guess' } })
  const seen = [
    ...stream.response.headers.keys(),
    ...stream.upstream.requests.flatMap(({ headers }) => Object.keys(headers)),
  ]
  expect(seen.filter((name) => name.startsWith('x-toolplane'))).toEqual([])
  await block('user:forger')
  stream.change()
  expect(await stream.rest()).toBe('')

  const wrapped = `=?base64?${btoa(listen.method)}?=`
  const { response } = await openStream('wrapper', { method: 'POST', headers: { 'mcp-method': wrapped } })
  expect(response.status).toBe(403)
})

test("log messages are for the whole route, a resource's updates for its grantees, and news of tasks for no one", async () => {
  const stream = await openStream('narrowed')
  const heard = async () => {
    stream.say('notifications/message', { level: 'info', data: 'private' })
    stream.say('notifications/resources/updated', { uri: 'docs://private' })
    stream.say('notifications/tasks/status', { taskId: 'private' })
    return (await stream.hears()).match(/private/g)?.length ?? 0
  }
  expect(await heard()).toBe(2)
  await stack.apply(grant('narrowed', 'narrowed', ['user:narrowed'], { tools: ['get_doc'] }))
  expect(await heard()).toBe(0)
  for (const [resource, count] of [
    ['docs://priv*', 1],
    ['docs://public', 0],
  ]) {
    await stack.apply(grant('narrowed', 'narrowed', ['user:narrowed'], { resources: [resource] }))
    expect(await heard()).toBe(count)
  }
})
