import { randomUUID } from 'node:crypto'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { startAuthorizationServer } from '../support/authorization-server.ts'
import { untilReadiness } from '../support/credentials.ts'
import { eventually } from '../support/eventually.ts'
import { linkAccount, oauthRoute, serverEntry, startProtectedUpstream } from '../support/linked-accounts.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { initialize, toolCall, toolNames } from '../support/mcp-client.ts'
import { modernRequest } from '../support/modern-mcp.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'
import { addReplica, connect, modernOnly, postAt, textOf } from '../toolsets/support.ts'

const notes = 'team-a/notes'
const linkTool = 'team-a_notes__toolplane_link_account'
const whoami = 'team-a_notes__whoami'
const opensUrls = { elicitation: { url: {} } }

let stack
let server
let upstream
let address
beforeAll(async () => {
  stack = await startStack()
  server = stack.keep(await startAuthorizationServer())
  upstream = stack.keep(await startProtectedUpstream(server))
  upstream.tools = ['whoami', 'erase']
  address = `${stack.endpoints.api}/link/${notes}`
  await stack.apply(
    manifest('GatewayPolicy', 'tool-gateway/default', {
      agentClients: { 'bot-client': 'bot' },
      authorizationServers: [serverEntry('vendor', server, ['team-a'])],
    }),
    ...oauthRoute(notes, upstream.url, 'vendor', ['user:ann', 'service_account:ci']),
    grant(
      'team-a/some',
      'notes',
      [
        'agent:bot',
        ...['bob', 'cat', 'dan', 'eve', 'fay', 'gus', 'hal', 'ida', 'jan'].map((name) => `user:${name}`),
      ],
      { tools: ['whoami'] },
    ),
    manifest('AgentGrant', 'bot', { agent: 'bot', subjects: ['user:*'] }),
    route('docs', stack.keep(await startUpstream({ tools: ['get_doc'] })).url),
    grant('docs', 'docs', ['user:*']),
  )
})
afterAll(() => stack?.stop())

const open = (subject, options?) => stack.post(notes, subject, initialize, options)
const explain = (subject) => stack.client.explain({ subject, route: notes })
async function link(person) {
  await linkAccount(stack, server, notes, person)
  await eventually(async () => (await open(person)).status === 200)
}
const unlink = async (person) => (await stack.clientAs(person)).links.remove(notes, { wait: 'enforced' })
const reasonOf = ({ message }) => message.error.data.reason

test('a caller with a grant and no link is told where to link, and explain says the same', async () => {
  const { status, message } = await open('ann')
  expect([status, message.error.data]).toEqual([
    403,
    expect.objectContaining({ reason: 'account_not_linked', url: address }),
  ])
  expect(message.error.message).toContain(`Open ${address}`)
  expect(reasonOf(await open('stranger'))).toBe('no_route_grant')
  expect((await open('service_account:ci')).message.error.message).toContain('Only people can link')
  expect(upstream.requests.filter(({ headers }) => headers.authorization)).toEqual([])

  const explained = await explain('user:ann')
  expect(explained).toMatchObject({ reason: 'account_not_linked', openFga: { status: 'agrees' } })
  expect(explained.steps.at(-1).message).toContain(address)
  await link('ann')
  expect(await explain('user:ann')).toMatchObject({ allowed: true, openFga: { status: 'agrees' } })
})

test("the first person's list fills the catalog", async () => {
  expect(await toolNames(await stack.mcp(notes, 'ann'))).toEqual(['erase', 'whoami'])
  await eventually(async () => expect((await stack.get('ToolRoute', notes)).status.tools).toHaveLength(2))
})

test("an agent acts with its person's account, within its own grants, and not for one who has none", async () => {
  const claims = { azp: 'bot-client' }
  const session = await stack.session(notes, 'ann', { claims })
  expect(textOf((await session.post(toolCall('whoami'))).message.result)).toBe('ann-upstream')
  expect(reasonOf(await session.post(toolCall('erase')))).toBe('no_agent_tool_grant')
  expect(reasonOf(await open('bob', { claims }))).toBe('account_not_linked')
})

test('unlinking refuses the next call, though the proxy still has the token, by URL elicitation where the client has it', async () => {
  await link('cat')
  const plain = await stack.session(notes, 'cat')
  const greeting = {
    ...initialize,
    params: { ...initialize.params, protocolVersion: '2025-11-25', capabilities: opensUrls },
  }
  const opened = await stack.post(notes, 'cat', greeting)
  const headers = { 'mcp-session-id': opened.headers.get('mcp-session-id') }
  const call = (person = 'cat') => stack.post(notes, person, toolCall('whoami'), { headers })
  expect(textOf((await call()).message.result)).toBe('cat-upstream')
  expect((await call('ann')).status).toBe(404)

  await unlink('cat')
  expect(await plain.post(toolCall('whoami'))).toMatchObject({
    status: 403,
    message: { error: { code: -31403 } },
  })
  const elicitations = [{ mode: 'url', url: address, elicitationId: expect.any(String) }]
  for (const answer of [await call(), await stack.post(notes, 'cat', greeting)])
    expect(answer).toMatchObject({
      status: 200,
      message: { error: { code: -32042, data: { elicitations } } },
    })
})

test('one who links another account at once is not given the cached token of the first', async () => {
  await link('jan')
  const token = await stack.token('jan')
  const seenAs = async () =>
    textOf(await (await stack.mcp(notes, undefined, { token })).callTool({ name: 'whoami' }))
  expect(await seenAs()).toBe('jan-upstream')

  await unlink('jan')
  const { links } = await stack.clientAs('jan')
  await links.finish(await server.authorize((await links.begin(notes)).authorizationUrl, 'jan-at-work'))
  expect(await seenAs()).toBe('jan-at-work')
})

test('a client of MCP 2026-07-28 is asked for input, once', async () => {
  const call = (capabilities, more = {}) => {
    const [body, options] = modernRequest('tools/call', { name: 'whoami', ...more })
    body.params._meta['io.modelcontextprotocol/clientCapabilities'] = capabilities
    return stack.post(notes, 'bob', body, options)
  }
  const { resultType, inputRequests } = (await call(opensUrls)).message.result
  const [[key, request]] = Object.entries(inputRequests)
  expect([resultType, request]).toMatchObject([
    'input_required',
    { method: 'elicitation/create', params: { mode: 'url', url: address } },
  ])
  expect(reasonOf(await call(opensUrls, { inputResponses: { [key]: { action: 'accept' } } }))).toBe(
    'account_not_linked',
  )
  expect(reasonOf(await call({ elicitation: { form: {} } }))).toBe('account_not_linked')
})

test("a Toolset lists a way to link, and then the route's tools, in the same session", async () => {
  const client = await connect(stack, 'dan')
  let changes = 0
  client.setNotificationHandler('notifications/tools/list_changed', () => void changes++)
  await eventually(async () => expect(await toolNames(client)).toEqual(['docs__get_doc', linkTool]))
  const refused = await client.callTool({ name: linkTool })
  expect([refused.isError, textOf(refused)]).toEqual([true, expect.stringContaining(address)])

  changes = 0
  await linkAccount(stack, server, notes, 'dan')
  await eventually(() => changes > 0)
  await eventually(async () => expect(await toolNames(client)).toEqual(['docs__get_doc', whoami]))
  expect(textOf(await client.callTool({ name: whoami }))).toBe('dan-upstream')

  await unlink('dan')
  expect(await toolNames(client)).toEqual(['docs__get_doc', linkTool])
  for (const name of [linkTool, whoami]) expect(textOf(await client.callTool({ name }))).toContain(address)
  expect(await toolNames(await connect(stack, 'service_account:ci'))).toEqual([])
  expect(await toolNames(await connect(stack, 'stranger'))).toEqual(['docs__get_doc'])
})

test.each([
  ['eve', {}],
  ['fay', modernOnly],
])(
  "a Toolset has %s's client open the address, waits for the link, and goes on with the call",
  async (person, options) => {
    const client = await connect(stack, person, { capabilities: opensUrls, ...options })
    const shown = []
    let linking
    client.setRequestHandler('elicitation/create', ({ params }) => {
      if (shown.push(params.url) === 1) return { action: 'decline' }
      linking = linkAccount(stack, server, notes, person)
      return { action: 'accept' }
    })
    expect(await client.callTool({ name: linkTool })).toMatchObject({ isError: true })
    expect(textOf(await client.callTool({ name: whoami }))).toBe(`${person}-upstream`)
    await linking
    expect(shown).toEqual([address, address])
    expect(textOf(await client.callTool({ name: linkTool }))).toContain('The account is linked')
  },
)

test('a client that fails to open the address is still told it', async () => {
  const client = await connect(stack, 'bob', { capabilities: opensUrls })
  client.setRequestHandler('elicitation/create', () => Promise.reject(new Error('no browser')))
  expect(textOf(await client.callTool({ name: linkTool }))).toContain(address)
})

test("a Toolset's first list waits past its usual deadline for a linked account's tools", async () => {
  const hasty = await addReplica(stack, { TOOLPLANE_TOOLSET_LIST_DEADLINE_SECONDS: '0.001' })
  // Each token is another caller's, whose list is a first one. On a busy machine even the longer wait may not do.
  await eventually(async () => {
    const [body, { headers }] = modernRequest('tools/list')
    body.params._meta['io.modelcontextprotocol/clientCapabilities'] = {}
    const authorization = `Bearer ${await stack.token('ann', { claims: { groups: [randomUUID()] } })}`
    const { message } = await postAt(hasty, { credentials: { headers: { ...headers, authorization } } }, body)
    expect(message).toMatchObject({
      result: { tools: expect.arrayContaining([expect.objectContaining({ name: whoami })]) },
    })
  })
  await hasty.service.stop()
})

test("a server that no longer takes a person's token has them link again, and not sign in again", async () => {
  const { intercept } = upstream
  upstream.intercept = ({ headers }, response) => response.writeHead(401).end(headers.authorization)
  const { status, text } = await open('ann').finally(() => Object.assign(upstream, { intercept }))
  expect([status, text]).toEqual([
    502,
    expect.stringMatching(`toolplane unlink ${notes}.*toolplane link ${notes}`),
  ])
  expect(text).not.toContain('Bearer')
})

test('without the broker, only callers of such routes with no cached token fail', async () => {
  await link('gus')
  const session = await stack.session(notes, 'gus')
  await stack.services.tokenBroker.stop()
  try {
    expect(textOf((await session.post(toolCall('whoami'))).message.result)).toBe('gus-upstream')
    const { status, text } = await open('gus', { claims: { jti: 'another' } })
    expect([status, text]).toEqual([502, expect.stringContaining('The token broker did not answer')])
    expect((await stack.post('docs', 'gus', initialize)).status).toBe(200)
  } finally {
    await stack.services.tokenBroker.start()
  }
})

test('a route is not Ready on a gateway whose agent has no broker', async () => {
  const { agent } = stack.gateways.get('tool-gateway/default')
  await agent.stop()
  await agent.start({ TOOLPLANE_BROKER_ADDRESS: '' })
  await untilReadiness(stack, notes, /^CredentialUnusable: the token broker: .*TOOLPLANE_BROKER_ADDRESS/)
  await agent.stop()
  await agent.start()
  await untilReadiness(stack, notes, /^Serving/)
})

test('with no syncer, a bridge that has just started and a Toolset still tell who has linked, and where to', async () => {
  await eventually(() => link('hal'))
  const { tupleSyncer, authzBridge } = stack.services
  await Promise.all([tupleSyncer.stop(), authzBridge.stop()])
  await authzBridge.start()
  await eventually(async () => (await open('hal')).status === 200)
  expect(authzBridge.running.leased()).toBe(false)
  expect((await open('ida')).message.error.data).toMatchObject({ reason: 'account_not_linked', url: address })
  await eventually(() => !stack.gateways.get('tool-gateway/default').toolsets.running.leased())
  expect(await toolNames(await connect(stack, 'ida'))).toEqual(['docs__get_doc', linkTool])
  expect(await toolNames(await connect(stack, 'hal'))).toEqual(['docs__get_doc', whoami])
})
