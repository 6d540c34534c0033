import { defaultGatewayKey } from '@toolplane/dev-env/boot/boot'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { createAuthority } from '../support/certificates.ts'
import { putCredential, readiness, untilReadiness } from '../support/credentials.ts'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { initialize, toolNames } from '../support/mcp-client.ts'
import { agentgatewayTest } from '../support/shared.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

let stack: Stack
let authority
let secure
let mutual

const credential = (name, type, source: object = { file: name }) => ({
  name,
  type,
  ...source,
  namespaces: ['default'],
  hosts: ['localhost'],
})
const putPair = (name, { cert, key }) => putCredential(stack, name, key + cert)
const routeWith = (name, url, tls?) => [
  route(name, url),
  manifest('RoutePolicy', name, { tls }),
  grant(name, name, ['user:alice']),
]
const presenting = (name, clientCertificate = name) =>
  routeWith(name, mutual.url, { caCredential: 'corp', clientCertificate })
const status = async (name) =>
  (await stack.post(name, 'alice', initialize, { headers: { 'x-route': name } })).status

beforeAll(async () => {
  stack = await startStack()
  authority = await createAuthority()
  const server = await authority.issue('server')
  secure = stack.keep(await startUpstream({ tls: server }))
  mutual = stack.keep(await startUpstream({ tls: { ...server, ca: authority.ca, requestCert: true } }))
  const { cert, key } = await authority.issue('gateway')
  await putCredential(stack, 'corp', authority.ca)
  await putCredential(stack, 'mounted/tls.crt', cert)
  await putCredential(stack, 'mounted/tls.key', key)
  const credentials = [
    credential('corp', 'ca'),
    credential('mounted', 'clientCertificate', { secret: { name: 'mounted' } }),
    ...['rotated', 'faulty', 'odd', 'plain'].map((name) => credential(name, 'clientCertificate')),
  ]
  await stack.apply(manifest('GatewayPolicy', defaultGatewayKey, { credentials }), presenting('mounted'))
})
afterAll(() => stack?.stop())

test('an https upstream is reached only under its own CA and name', async () => {
  await stack.apply(
    routeWith('inline', secure.url, { ca: authority.ca }),
    routeWith('named', secure.sseUrl, { caCredential: 'corp' }),
    routeWith('system-roots', secure.url),
    routeWith('other-ca', secure.url, { ca: (await createAuthority()).ca }),
    routeWith('other-name', secure.url.replace('localhost', '127.0.0.1'), { ca: authority.ca }),
  )
  for (const name of ['inline', 'named'])
    expect(await toolNames(await stack.mcp(name, 'alice'))).toContain('get_doc')
  for (const name of ['system-roots', 'other-ca', 'other-name']) expect(await status(name), name).toBe(500)
})

test('a client certificate is presented by its own routes only, and can be rotated', async () => {
  await putPair('rotated', await authority.issue('before', { key: ['rsa:2048'] }))
  await stack.apply(presenting('rotated'), routeWith('bare', mutual.url, { caCredential: 'corp' }))
  // Each route's probe reaches this upstream too.
  const presented = async (name) =>
    (await status(name)) === 200 &&
    mutual.requests.findLast(({ headers }) => headers['x-route'] === name).client
  expect([await presented('mounted'), await presented('rotated'), await presented('bare')]).toEqual([
    'gateway',
    'before',
    false,
  ])
  await putPair('rotated', await authority.issue('after', { key: ['ed25519'] }))
  await eventually(async () => (await presented('rotated')) === 'after')
})

test('a certificate that cannot be used takes down only its own route, and says why', async () => {
  const [one, other] = [await authority.issue('one'), await authority.issue('other')]
  await stack.apply(presenting('faulty'))
  for (const [pair, cause] of [
    [{ cert: one.cert, key: other.key }, /not that of the first certificate/],
    [{ cert: one.cert, key: '' }, /no unencrypted PEM private key/],
    [{ cert: one.cert.slice(0, 200), key: one.key }, /no PEM certificate, or a damaged one/],
    [await authority.issue('weak', { key: ['rsa:1024'] }), /must be RSA of 2048/],
  ]) {
    await putPair('faulty', pair)
    await untilReadiness(stack, 'faulty', cause)
    expect([await status('faulty'), await status('mounted')]).toEqual([404, 200])
  }
  const damaged = '-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----'
  await stack.apply(routeWith('damaged', secure.url, { ca: damaged }))
  expect(await readiness(stack, 'damaged')).toMatch(/damaged certificate/)
})

agentgatewayTest('so does one that only the proxy finds fault with', async () => {
  await putPair('odd', await authority.issue('odd', { extensions: ['1.2.3.4=critical,ASN1:NULL'] }))
  await putPair('plain', await authority.issue('plain'))
  await stack.apply(presenting('odd'), presenting('plain'))
  await untilReadiness(stack, 'odd', /the proxy refused it/)
  await untilReadiness(stack, 'plain', /^Serving/)
  expect([await status('odd'), await status('plain')]).toEqual([404, 200])
})
