import { stat, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { callerFromClaims, defaultClaimNames } from '@toolplane/model'
import { discoverJwksUrl } from '@toolplane/service-kit'
import { createRemoteJWKSet, decodeJwt, jwtVerify } from 'jose'
import { expect, onTestFinished, test } from 'vitest'
import { temporaryDirectory } from '../../../test/support/temporary-directory.ts'
import { endpointsFile, mintDevToken, readRunningDev } from '../src/dev-directory.ts'
import { loadIdentity } from '../src/issuer/identity.ts'
import { serveIssuer } from '../src/issuer/issuer.ts'
import { tryLock } from '../src/process-lock.ts'

const dir = await temporaryDirectory()

test('tokens minted at once on a new directory all verify, by discovery, against a server started later', async () => {
  const fresh = join(dir, 'fresh')
  const tokens = await Promise.all(['a', 'b', 'c'].map((name) => mintDevToken(fresh, name)))
  const identity = await loadIdentity(fresh)
  const server = await serveIssuer(identity, Number(new URL(identity.issuer).port))
  onTestFinished(server.stop)

  const keys = createRemoteJWKSet(new URL(await discoverJwksUrl(identity.issuer)))
  for (const token of tokens)
    await jwtVerify(token, keys, { issuer: identity.issuer, audience: 'tool-gateway' })
  expect(keys.jwks().keys).toEqual([expect.not.objectContaining({ d: expect.anything() })])
  expect((await stat(fresh)).mode & 0o777).toBe(0o700)
  expect((await stat(join(fresh, 'issuer/identity.json'))).mode & 0o777).toBe(0o600)
})

test.each([
  ['alice', { type: 'user', id: 'alice' }],
  ['user:https://id.example/1', { type: 'user', id: 'https://id.example/1' }],
  ['service_account:ci', { type: 'service_account', id: 'ci' }],
])('a token for %s names that caller', async (subject, caller) => {
  const claims = decodeJwt(await mintDevToken(dir, subject, { groups: ['on call'] }))
  expect(callerFromClaims(claims, defaultClaimNames)).toMatchObject({ ...caller, groups: ['on call'] })
})

test.each(['team:sre', 'agent:bot', 'anonymous', 'user:', ''])('%j cannot hold a token', (subject) =>
  expect(mintDevToken(dir, subject)).rejects.toThrow('cannot hold a token'),
)

test("an API token has the API's audience alone, and the lifetime asked for", async () => {
  const { aud, iat, exp } = decodeJwt(await mintDevToken(dir, 'alice', { api: true, lifetimeSeconds: 90 }))
  expect([aud, exp - iat]).toEqual(['toolplane-api', 90])
})

test('the endpoints of a dev count only while it holds its directory', async () => {
  expect(await readRunningDev(join(dir, 'missing'))).toBeUndefined()
  await writeFile(endpointsFile(dir), '{"api": "a"}')
  const release = await tryLock(dir)
  expect(await readRunningDev(dir)).toEqual({ api: 'a' })
  await release()
  expect(await readRunningDev(dir)).toBeUndefined()
})
