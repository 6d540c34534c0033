import { readdir, readFile, rm } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { text as readText } from 'node:stream/consumers'
import { serveHttp } from '@toolplane/dev-env/serve-http'
import { decodeJwt } from 'jose'
import { pino } from 'pino'
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest'
import { putCredential, untilReadiness } from '../support/credentials.ts'
import { eventually } from '../support/eventually.ts'
import { untilToolsCount } from '../support/file-tools.ts'
import { startIssuer } from '../support/issuer.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { initialize, toolCall } from '../support/mcp-client.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

const client = { id: '00001111-aaaa-2222-bbbb-3333cccc4444', secret: { file: 'entra' } }
const orders = 'api://orders'

/** Entra's token endpoint, as its page on the on-behalf-of flow describes it. `answer` replaces what it does. */
async function startEntra(mint) {
  const entra = { forms: [], issued: [], secret: 'first~secret', answer: undefined }
  const server = await serveHttp(async (request, response) => {
    const form = Object.fromEntries(new URLSearchParams(await readText(request)))
    entra.forms.push(form)
    const send = (status, body) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body))
    if (entra.answer) return entra.answer(send, response, form)
    if (form.client_id !== client.id || form.client_secret !== entra.secret)
      return send(401, { error: 'invalid_client' })
    const [, resource] = /^(.*)\/\.default$/.exec(form.scope) ?? []
    if (
      form.grant_type !== 'urn:ietf:params:oauth:grant-type:jwt-bearer' ||
      form.requested_token_use !== 'on_behalf_of' ||
      !resource
    )
      return send(400, { error: 'invalid_request' })
    const token = await mint(decodeJwt(form.assertion).sub, { claims: { aud: resource } })
    entra.issued.push(token)
    return send(200, {
      token_type: 'Bearer',
      scope: form.scope,
      expires_in: 3269,
      ext_expires_in: 0,
      access_token: token,
      id_token: token,
    })
  })
  return Object.assign(entra, server)
}

const logged = []
let stack
let entra
let upstream
let partner
beforeAll(async () => {
  stack = await startStack({ log: pino({ level: 'debug' }, { write: (line) => logged.push(line) }) })
  entra = stack.keep(await startEntra(stack.token))
  upstream = stack.keep(await startUpstream())
  partner = stack.keep(await startIssuer())
  await putCredential(stack, 'entra', entra.secret)
  await stack.apply(
    manifest('GatewayPolicy', 'tool-gateway/default', {
      auth: {
        mode: 'optional',
        issuers: [{ name: 'partner', issuer: partner.url, audiences: ['tool-gateway'] }],
      },
      tokenExchange: {
        grant: 'on-behalf-of',
        tokenUrl: `${entra.url}/tenant/oauth2/v2.0/token`,
        client,
        audiences: [{ name: orders, namespaces: ['shop'], hosts: ['127.0.0.1'] }],
      },
    }),
    ...Object.entries({ orders: upstream.url, older: upstream.sseUrl }).flatMap(([name, url]) => [
      route(`shop/${name}`, url),
      manifest('RoutePolicy', `shop/${name}`, { upstreamAuth: { mode: 'exchange' } }),
      grant(`shop/${name}`, name, ['user:*', 'anonymous', 'user@partner:pat'], { tools: ['get_*'] }),
    ]),
    route('plain', stack.keep(await startUpstream()).url),
    grant('plain', 'plain', ['user:*']),
  )
  // Tests count the upstream's requests, so its probes must be over.
  for (const key of ['shop/orders', 'shop/older']) await untilToolsCount(stack, key)
})
afterAll(() => stack?.stop())
beforeEach(() => {
  entra.answer = undefined
  upstream.intercept = undefined
})

let callers = 0
/** As someone whose token the proxy has not cached. */
const open = (key = 'shop/orders') => stack.post(key, `user:caller-${callers++}`, initialize)
const lastSeen = () => decodeJwt(upstream.received('tools/call').at(-1).headers.authorization.slice(7))

test.each(['shop/orders', 'shop/older'])("on %s each caller's token is exchanged once", async (key) => {
  for (const name of ['ann', 'bob']) {
    const [asked, session] = [entra.forms.length, await stack.session(key, name)]
    for (let call = 0; call < 3; call++)
      expect((await session.post(toolCall('get_doc'))).message.result).toBeDefined()
    expect(lastSeen()).toMatchObject({ sub: name, aud: orders })
    expect(entra.forms.length).toBe(asked + 1)
  }
})

test("a refused request gets the bridge's answer, and asks the issuer nothing", async () => {
  const asked = entra.forms.length
  const { status, message } = await stack.post('shop/orders', 'cat', toolCall('delete_doc'))
  expect([status, message.error.data.reason, entra.forms.length]).toEqual([403, 'no_tool_grant', asked])
})

test.each([
  [[orders, 'tool-gateway'], /would work at Toolplane itself/],
  ['toolplane-api', /would work at Toolplane itself/],
  [undefined, /no audience/],
])('a token that comes back with audience %j reaches no upstream', async (aud, cause) => {
  const token = await stack.token('ann', { claims: { aud } })
  entra.answer = (send) => send(200, { token_type: 'Bearer', access_token: token })
  const { status, message } = await open()
  expect([status, message.error.message]).toEqual([502, expect.stringMatching(cause)])
  expect(JSON.stringify(upstream.requests)).not.toContain(token)
})

test("no one's token but the main issuer's is sent there", async () => {
  const [token, asked] = [await partner.token('pat'), entra.forms.length]
  const opening = () => stack.post('shop/orders', undefined, initialize, { token })
  await eventually(async () => (await opening()).status !== 401)
  expect((await opening()).message.error.message).toMatch(/Only tokens of the gateway's main issuer/)
  expect((await stack.post('shop/orders', undefined, initialize)).message.error.message).toMatch(
    /sign in first/,
  )
  expect(entra.forms.length).toBe(asked)
})

test.each([
  ['a redirect', (_, response) => response.writeHead(307, { location: upstream.url }).end()],
  [
    'an answer of 2 MiB',
    (send) => send(200, { token_type: 'Bearer', access_token: 'x', pad: 'x'.repeat(2 ** 21) }),
  ],
  ['a token with a line break', (send) => send(200, { token_type: 'Bearer', access_token: 'a\r\nb: c' })],
  ['an error that quotes the request', (send, _, form) => send(400, { error: JSON.stringify(form) })],
])('%s from the issuer fails the request, and reveals nothing', async (_, answer) => {
  entra.answer = answer
  const reached = upstream.requests.length
  const { status, text } = await open()
  expect([status, upstream.requests.length]).toEqual([502, reached])
  expect(text).toContain('There is no token for the server of shop/orders')
  expect(text).not.toContain(entra.secret)
})

test.each([
  [500, 500, /^Internal Server Error$/],
  [401, 502, /refused the token for audience api:\/\/orders/],
])("an upstream's %i page that quotes its token does not reach the caller", async (code, status, body) => {
  upstream.intercept = ({ headers }, response) => response.writeHead(code).end(`bad ${headers.authorization}`)
  const answer = await open()
  expect([answer.status, answer.text]).toEqual([status, expect.stringMatching(body)])
  expect(answer.text).not.toContain(entra.issued.at(-1))
})

test("a client cannot reach the agent's token endpoint", async () => {
  const { configFile } = stack.gateways.get('tool-gateway/default')
  const [, address, fingerprint] = /"host":"([^"]+)","path":"\/_token","audiences":\["(\w+)"/.exec(
    await readFile(configFile, 'utf8'),
  )
  const body = new URLSearchParams({ audience: fingerprint, subject_token: await stack.token('eve') })
  const asked = entra.forms.length
  const headers = { authorization: `Basic ${btoa('proxy:guess')}` }
  expect((await fetch(`http://${address}/_token`, { method: 'POST', headers, body })).ok).toBe(false)
  expect(entra.forms.length).toBe(asked)
})

test('while the issuer hangs, other routes and callers with a cached token go on', async () => {
  const session = await stack.session('shop/orders', 'dan')
  const held = []
  entra.answer = (_, response) => held.push(response)
  const waiting = Promise.all(Array.from({ length: 20 }, () => open()))
  await eventually(() => held.length === 20)
  expect((await session.post(toolCall('get_doc'))).message.result).toBeDefined()
  expect((await open('plain')).status).toBe(200)
  for (const response of held) response.destroy()
  for (const { message } of await waiting) expect(message.error.message).toMatch(/The issuer did not answer/)
  entra.answer = undefined
  expect((await open()).status).toBe(200)
})

test("the client's secret rotates with no session ended, and status says when it is missing", async () => {
  const session = await stack.session('shop/orders', 'eli')
  entra.secret = 'second~secret'
  expect((await open()).message.error.message).toMatch(/invalid_client/)
  const path = await putCredential(stack, 'entra', entra.secret)
  expect((await open()).status).toBe(200)
  await rm(path)
  await untilReadiness(
    stack,
    'shop/orders',
    /^CredentialUnusable: the secret of tokenExchange.client: entra does not exist/,
  )
  await putCredential(stack, 'entra', entra.secret)
  await untilReadiness(stack, 'shop/orders', /^Serving/)
  expect((await session.post(toolCall('get_doc'))).message.result).toBeDefined()
})

test("no log and no file of the proxy's holds the secret or a token", async () => {
  const directory = dirname(stack.gateways.get('tool-gateway/default').configFile)
  const files = (await readdir(directory, { withFileTypes: true })).filter((entry) => entry.isFile())
  const texts = [
    ...logged,
    ...(await Promise.all(files.map(({ name }) => readFile(join(directory, name), 'utf8')))),
  ].join()
  expect(texts).toContain('no token for an upstream')
  for (const secret of ['~secret', ...entra.issued, ...entra.forms.map(({ assertion }) => assertion)])
    expect(texts.includes(secret)).toBe(false)
})
