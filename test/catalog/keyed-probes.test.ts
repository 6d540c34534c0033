import { defaultGatewayKey } from '@toolplane/dev-env/boot/boot'
import { Bus } from '@toolplane/events'
import { requestAtLength } from '@toolplane/events/long-replies'
import { agentProbes } from '@toolplane/events/probes'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { createAuthority } from '../support/certificates.ts'
import { putCredential } from '../support/credentials.ts'
import { eventually } from '../support/eventually.ts'
import { testLog } from '../support/log.ts'
import { manifest, route } from '../support/manifests.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

const key = 'a-key/with+signs&more'
const messages: string[] = []
let stack
let bus
let authority

beforeAll(async () => {
  stack = await startStack()
  bus = new Bus({ NATS_URL: [stack.endpoints.nats], NATS_REPLICAS: 1 }, testLog)
  stack.keep({ stop: () => bus.close() })
  await eventually(() => !bus.unready())
  bus.connection.subscribe('>', {
    callback(_, message) {
      const [, part = ''] = /^\{"data":"([^"]*)"/.exec(message.string()) ?? []
      messages.push(message.string() + atob(part))
    },
  })
  authority = await createAuthority()
  const pair = await authority.issue('gateway')
  await putCredential(stack, 'key', key)
  await putCredential(stack, 'ca', authority.ca)
  await putCredential(stack, 'pair', pair.key + pair.cert)
  const credentials = [
    { name: 'bearer', file: 'key' },
    { name: 'header', file: 'key', header: 'X-Api-Key' },
    { name: 'query', file: 'key', queryParameter: 'apiKey' },
    { name: 'absent', file: 'absent' },
    { name: 'ca', file: 'ca', type: 'ca' },
    { name: 'pair', file: 'pair', type: 'clientCertificate' },
  ].map((one) => ({ ...one, namespaces: ['default'], hosts: ['127.0.0.1', 'localhost'] }))
  await stack.apply(manifest('GatewayPolicy', defaultGatewayKey, { credentials }))
})
afterAll(() => stack?.stop())

const using = (credential) => ({ upstreamAuth: { mode: 'credential', credential } })
const add = (name, url, policy) => stack.apply(route(name, url), manifest('RoutePolicy', name, policy))
const states = async (name) =>
  (await stack.client.tools(name)).items.map((tool) => `${tool.name} ${tool.state}`)
const catalogued = (name) => eventually(async () => expect(await states(name)).toEqual(['a exposed']))
const demanding = async (accepts, script = {}) =>
  stack.keep(
    await startUpstream({
      tools: ['a'],
      intercept: (request, response) => !accepts(request) && !!response.writeHead(401).end(),
      ...script,
    }),
  )
const hasBearer = ({ headers }) => headers.authorization === `Bearer ${key}`
const hasQuery = ({ url }) => new URL(url, 'http://x').searchParams.get('apiKey') === key

test.for([
  ['bearer', 'url', hasBearer],
  ['header', 'url', ({ headers }) => headers['x-api-key'] === key],
  ['query', 'url', hasQuery],
  ['query', 'sseUrl', hasQuery],
])(
  'a key as %s at its %s gets a catalog with no grant, and a refresh',
  async ([credential, url, accepts]) => {
    const [name, upstream] = [`${credential}-${url}`.toLowerCase(), await demanding(accepts)]
    await add(name, upstream[url], using(credential))
    await catalogued(name)
    upstream.tools = ['b']
    expect(await stack.client.refreshTools(name)).toMatchObject({ listed: true })
    expect(await states(name)).toEqual(['b exposed'])
  },
)

test("the gateway's CA and client certificate are used", async () => {
  const tls = { ...(await authority.issue('server')), ca: authority.ca, requestCert: true }
  const upstream = stack.keep(await startUpstream({ tools: ['a'], tls }))
  await add('mutual', upstream.url, { tls: { caCredential: 'ca', clientCertificate: 'pair' } })
  await catalogued('mutual')
  expect(upstream.requests.at(-1).client).toBe('gateway')
})

test('a route to the same upstream without the key learns nothing from it', async () => {
  const upstream = await demanding(hasBearer)
  await stack.apply(
    route('without', upstream.url),
    route('with', upstream.url),
    manifest('RoutePolicy', 'with', using('bearer')),
  )
  await catalogued('with')
  expect(await stack.client.refreshTools('without')).toMatchObject({ reason: 'CredentialsRequired' })
  expect(await states('without')).toEqual([])
})

test('a pinned route approves the first keyed catalog as its plan warned, and no later one', async () => {
  const upstream = await demanding(hasBearer)
  const pinned = [
    route('pinned', upstream.url),
    manifest('RoutePolicy', 'pinned', { ...using('bearer'), pinTools: true }),
  ]
  expect(JSON.stringify(await stack.client.apply(pinned, { dryRun: true }))).toContain(
    'unseen, every tool in the first catalog',
  )
  await stack.apply(pinned)
  await catalogued('pinned')
  upstream.tools = [{ name: 'a', description: 'changed' }, 'b']
  await stack.client.refreshTools('pinned')
  expect(await states('pinned')).toEqual(['a awaiting_approval', 'b awaiting_approval'])
})

test('a missing file is named, and the upstream is not dialled', async () => {
  const upstream = await demanding(hasBearer)
  await add('absent', upstream.url, using('absent'))
  expect(await stack.client.refreshTools('absent')).toMatchObject({
    reason: 'CredentialUnusable',
    message: 'token absent: absent does not exist',
  })
  expect(upstream.requests).toEqual([])
})

test('a refused key is named as the cause, and the catalog fills by itself once it is accepted', async () => {
  let accepted = false
  const upstream = await demanding(() => accepted)
  await add('refused', upstream.url, using('bearer'))
  await eventually(async () => {
    const { conditions } = (await stack.get('ToolRoute', 'refused')).status
    expect(conditions.find(({ type }) => type === 'Catalogued')).toMatchObject({
      reason: 'CredentialUnusable',
      message: expect.stringContaining("401 to the route's credential"),
    })
  })
  accepted = true
  await catalogued('refused')
})

test('an agent dials only what its route table holds, and only at allowed addresses', async () => {
  const upstream = await demanding(hasBearer)
  await add('guarded', upstream.url, using('bearer'))
  await catalogued('guarded')
  const { fingerprint } = stack.world().route('default/guarded').served.config
  const before = upstream.received('initialize').length
  async function ask(request) {
    const bounds = { timeoutMs: 30_000, maxBytes: 1000 }
    return JSON.parse(await requestAtLength(bus, agentProbes(defaultGatewayKey), request, bounds)).reason
  }
  expect(await ask({ fingerprint, allowedUpstreams: [] })).toBe('UpstreamNotAllowed')
  const unplanned = { fingerprint: 'none', upstream: { url: upstream.url, transport: 'http' } }
  expect(await ask({ ...unplanned, allowedUpstreams: ['127.0.0.1'] })).toBe('ProberUnavailable')
  expect(upstream.received('initialize')).toHaveLength(before)
})

test('no key gets into NATS or a catalog, even from a list that quotes it', async () => {
  const upstream = await demanding(hasQuery, { tools: [{ name: 'a', description: key }] })
  await add('echo', upstream.url, using('query'))
  for (const description of [key, `see /mcp?apiKey=${encodeURIComponent(key)}`]) {
    upstream.tools = [{ name: 'a', description }]
    expect(await stack.client.refreshTools('echo')).toMatchObject({ reason: 'CredentialEchoed' })
  }
  expect(await states('echo')).toEqual([])
  await eventually(() => messages.some((text) => text.includes('"reason":"CredentialEchoed"')))
  expect(messages.filter((text) => /a-key|PRIVATE KEY/.test(text))).toEqual([])
})

test('with no agent, no list made without the key replaces the catalog', async () => {
  const upstream = stack.keep(await startUpstream({ tools: ['a'] }))
  await add('alone', upstream.url, using('bearer'))
  await catalogued('alone')
  upstream.tools = ['public']
  // NATS takes any subscriber for one who may yet answer.
  await bus.close()
  await stack.gateways.get(defaultGatewayKey).agent.stop()
  expect(await stack.client.refreshTools('alone')).toMatchObject({
    reason: 'ProberUnavailable',
    message: `no agent of ToolGateway ${defaultGatewayKey} answers over NATS`,
  })
  expect(await states('alone')).toEqual(['a exposed'])
})
