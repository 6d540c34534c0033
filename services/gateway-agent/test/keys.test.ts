import { generateKeyPairSync } from 'node:crypto'
import { readdir } from 'node:fs/promises'
import { serveHttp } from '@toolplane/dev-env/serve-http'
import { fetchKeys } from '@toolplane/identity/fetch-keys'
import { expect, onTestFinished, test } from 'vitest'
import { jwtAuth, tableOf } from '../../../packages/proxy-config/test/tables.ts'
import { eventually } from '../../../test/support/eventually.ts'
import { startIssuer } from '../../../test/support/issuer.ts'
import { startRig } from './rig.ts'

const [unknownToken, knownToken] = [401, 403]

async function serve(handle) {
  const server = await serveHttp(handle)
  onTestFinished(server.stop)
  return server.url
}

async function servingIssuer() {
  const [rig, issuer] = await Promise.all([startRig(), startIssuer()])
  onTestFinished(issuer.stop)
  const agent = await rig.startAgent()
  await rig.startProxy()
  await rig.publish(tableOf(jwtAuth(issuer.url), [rig.route('docs')]), 1)
  await rig.serves(1)
  await eventually(() => agent.unready() === undefined)
  const token = await issuer.token('alice')
  expect(await rig.status('docs', token)).toBe(knownToken)
  return { rig, issuer, agent, token }
}

test('a rotated key is picked up and the old one dropped, also after a restart without NATS', async () => {
  const { rig, issuer, agent, token } = await servingIssuer()
  await rig.nats.stop()
  await agent.stop()
  await rig.startAgent()
  await issuer.rotateKey()
  const next = await issuer.token('alice')
  await eventually(async () => (await rig.status('docs', next)) === knownToken)
  expect(await rig.status('docs', token)).toBe(unknownToken)
  await eventually(
    async () => (await readdir(rig.directory)).filter((name) => name.startsWith('jwks')).length === 1,
  )
})

test('through an outage the last keys stay, over a restart too, and route tables still load', async () => {
  const { rig, issuer, agent, token } = await servingIssuer()
  await issuer.stop()
  await agent.stop()
  const restarted = await rig.startAgent()
  await rig.publish(tableOf(jwtAuth(issuer.url), [rig.route('wiki')]), 2)
  await rig.serves(2)
  await rig.hasProblem(/cannot fetch the keys/)
  expect([await rig.status('wiki', token), restarted.unready()]).toEqual([knownToken, undefined])
  await issuer.start()
  await rig.hasProblem(/^$/)
})

test("a new issuer that never answers holds up nothing, and does not get the old one's keys", async () => {
  const { rig, issuer, agent } = await servingIssuer()
  const silent = await serve(() => {})
  await rig.publish(tableOf(jwtAuth(silent), [rig.route('docs')]), 2)
  await rig.serves(2)
  await rig.hasProblem(/keys of/)
  expect(await rig.status('docs', await issuer.token('alice', { claims: { iss: silent } }))).toBe(
    unknownToken,
  )
  expect(agent.unready()).toMatch(/no keys/)
})

test('keys still rotate while the newest route table is refused', async () => {
  const [rig, issuer] = await Promise.all([startRig(), startIssuer()])
  onTestFinished(issuer.stop)
  await rig.startAgent()
  const loaded = []
  await rig.startScriptedProxy((text) => {
    if (text.includes('team-a.broken')) return 'refuse'
    loaded.push(/jwks-\w+/.exec(text)?.[0])
    return 'load'
  })
  await rig.publish(tableOf(jwtAuth(issuer.url), [rig.route('docs')]), 1)
  await rig.serves(1)
  await rig.publish(tableOf(jwtAuth(issuer.url), [rig.route('broken')]), 2)
  await rig.hasProblem(/refused/)
  const before = loaded.at(-1)
  await issuer.rotateKey()
  await eventually(() => loaded.at(-1) !== before)
  expect(rig.reports.at(-1)).toMatchObject({
    serving: { revision: 1 },
    problem: expect.stringMatching(/refused/),
  })
})

test('only public keys that the proxy can load are kept', async () => {
  const jwk = (type, options?) => generateKeyPairSync(type, options).privateKey.export({ format: 'jwk' })
  const rsa = jwk('rsa', { modulusLength: 2048 })
  const keys = [
    { ...rsa, kid: 'rsa', alg: 'RS256', use: 'sig' },
    { ...jwk('ec', { namedCurve: 'P-256' }), kid: 'ec' },
    { ...jwk('ed25519'), kid: 'ed', alg: 'Ed25519' },
    rsa,
    { ...rsa, kid: 'encryption', use: 'enc' },
    { ...rsa, kid: 'mixed', alg: 'HS256' },
    { ...jwk('rsa', { modulusLength: 1024 }), kid: 'weak' },
    { ...jwk('x25519'), kid: 'curve' },
    { kty: 'EC', crv: 'P-256', x: '!', y: '!', kid: 'broken' },
    { kty: 'oct', k: 'c2VjcmV0', kid: 'secret' },
    null,
  ]
  const url = await serve((_, response) => response.end(JSON.stringify({ keys })))
  const kept = await fetchKeys(url, new AbortController().signal)
  expect(kept.map(({ kid, d }) => [kid, d])).toEqual(['ec', 'ed', 'rsa'].map((kid) => [kid, undefined]))
})

test.each([
  [/answered 503/, 503, '{"keys": []}'],
  [/not a JWKS/, 200, '<html>'],
  [/not a JWKS/, 200, '{"error": "busy"}'],
  [/maxBuffer/, 200, `{"keys": []}${' '.repeat(2 ** 21)}`],
])('an answer that is no JWKS fails with %s', async (cause, status, body) => {
  const url = await serve((_, response) => response.writeHead(status).end(body))
  await expect(fetchKeys(url, new AbortController().signal)).rejects.toThrow(cause)
})
