import { defaultGatewayKey } from '@toolplane/dev-env/boot/boot'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { viewer } from '../support/decisions.ts'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { runCommand } from '../support/run-command.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

let stack: Stack
beforeAll(async () => {
  stack = await startStack()
  const { url } = stack.keep(await startUpstream())
  const policy = {
    publicUrl: stack.endpoints.gateway,
    agentClients: { 'bot-client': 'bot' },
    agentContext: 'optional',
  }
  await stack.apply(
    manifest('GatewayPolicy', defaultGatewayKey, policy),
    route('docs', url),
    route('other/wiki', url),
    grant('docs', 'docs', ['group:eng']),
    viewer('default/vera', 'vera'),
  )
  await eventually(async () => (await stack.client.health()).checks.every(({ state }) => state !== 'broken'))
})
afterAll(() => stack?.stop())

const run = (token, words = [], env = {}) =>
  runCommand(['doctor', '--token', token, ...words], {
    env: { TOOLPLANE_API: stack.endpoints.api, TOOLPLANE_TOKEN: stack.endpoints.token, ...env },
  })
const doctor = async (token, words = [], env = {}) =>
  JSON.parse((await run(token, [...words, '-o', 'json'], env)).stdout)
const read = (claims, place = {}) =>
  stack.client.readToken({
    claims: { iss: stack.identity.issuer, aud: 'tool-gateway', sub: 'alice', ...claims },
    ...place,
  })

test('it prints how a token is read, and never the token', async () => {
  const token = await stack.token('alice', { groups: ['eng'], claims: { azp: 'bot-client' } })
  const { code, stdout } = await run(token)
  for (const row of [
    `issuer +${stack.identity.issuer}`,
    'subject +user:alice',
    'kind +person',
    'groups +group:eng',
    'agent +agent:bot',
  ])
    expect(stdout).toMatch(new RegExp(`^${row}$`, 'm'))
  expect([code, stdout.includes(token.split('.')[2])]).toEqual([0, false])
})

test("a token with another's signature is found out, be it for the gateway or the API", async () => {
  const [, , signature] = (await stack.token('bob')).split('.')
  for (const api of [false, true]) {
    const forged = (await stack.token('alice', { api })).replace(/[^.]+$/, signature)
    expect(await doctor(forged)).toMatchObject({
      token: { subject: 'user:alice' },
      firstBroken: { name: 'token', ...(!api && { remedy: expect.stringContaining('its signature') }) },
    })
  }
})

test("a token for a route's URL is tried on that route, even when pasted with its scheme", async () => {
  const token = await stack.token('alice', { groups: ['eng'], claims: { aud: stack.routeUrl('docs') } })
  const { hops, firstBroken } = await doctor(`Bearer ${token}`)
  expect([hops.at(-1), firstBroken]).toMatchObject([{ name: 'upstream', state: 'ok' }, undefined])
})

test('a token that is not valid yet is named so', async () => {
  const token = await stack.token('alice', { claims: { nbf: 4102444800 } })
  expect((await doctor(token)).firstBroken.detail).toContain('not valid before 2100-01-01')
})

test('explain takes a group whole, and says so when it is written as a subject', async () => {
  const { stdout, stderr } = await runCommand(
    ['explain', 'user:alice', 'docs', '--group', 'eng', 'group:ops'],
    {
      env: { TOOLPLANE_API: stack.endpoints.api, TOOLPLANE_TOKEN: stack.endpoints.token },
    },
  )
  expect([stdout, stderr]).toEqual([
    expect.stringContaining('Allowed'),
    expect.stringContaining('"group:ops"'),
  ])
})

test("the API's token is read as such, and refused for a route", async () => {
  const token = await stack.token('vera', { api: true })
  const findings = await doctor(token)
  expect([findings.token.reader, findings.firstBroken]).toEqual(['the API', undefined])
  expect((await doctor(token, ['docs'])).firstBroken.remedy).toContain('It is a token for the API.')
})

test('an opaque token and an expired one are named, even with no way into the API', async () => {
  expect((await doctor('opaque.token')).firstBroken.detail).toContain('not a signed JWT')
  const { token } = await doctor(await stack.token('alice', { lifetimeSeconds: -600 }), [], {
    TOOLPLANE_TOKEN: 'none',
  })
  expect(token).toMatchObject({ issuer: stack.identity.issuer, problem: expect.stringContaining('expired') })
})

test.each([
  [{ aud: 'account' }, { subject: 'user:alice', remedy: expect.stringContaining('audience tool-gateway') }],
  [{ aud: '00000003-0000-0000-c000-000000000000' }, { remedy: expect.stringContaining('Microsoft Graph') }],
  [{ iss: 'https://sts.windows.net/t/' }, { remedy: expect.stringContaining('requestedAccessTokenVersion') }],
  [{ iss: { toString: 1 }, aud: { toString: 1 } }, { problem: expect.stringContaining('issuer') }],
  [{ sub: undefined }, { problem: 'the token has no "sub" claim' }],
  [{ _claim_names: { groups: 'src1' } }, { groups: [], note: expect.stringContaining('too many') }],
  [
    { sub: 'ci', client_id: 'ci' },
    { subject: 'service_account:ci', kind: 'program' },
  ],
])('the claims %j are explained', async (claims, reading) => {
  expect((await read(claims)).gateway).toMatchObject(reading)
})

test("a route's URL counts as audience on that route alone", async () => {
  const claims = { aud: stack.routeUrl('docs') }
  expect((await read(claims, { route: 'default/docs' })).gateway.problem).toBeUndefined()
  expect((await read(claims, { route: 'other/wiki' })).gateway.problem).toContain('audience')
})

test("a tenant may not ask about another's route, and someone with no role not at all", async () => {
  const ask = async (who, route) => (await stack.clientAs(who)).readToken({ claims: {}, route })
  expect((await ask('vera', 'default/docs')).gateway.problem).toContain('issuer')
  await expect(ask('vera', 'other/wiki')).rejects.toThrow('viewer')
  await expect(ask('nobody', undefined)).rejects.toThrow('no role')
})
