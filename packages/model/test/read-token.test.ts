import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import {
  agentClientKeys,
  contextNamesOf,
  formatSubject,
  furtherIssuers,
  identityDifference,
  isGatewayUrl,
  issuersOf,
  parseSubject,
  readToken,
  subjectObject,
} from '../src/index.ts'

const names = { identityClaim: 'sub', groupsClaim: 'groups' }
const main = { issuer: 'https://main.example', audiences: ['gateway'], ...names }
const partner = { name: 'partner', issuer: 'https://partner.example', audiences: ['theirs'] }
const issuers = issuersOf({ mode: 'jwt', ...main, issuers: [partner] })
const person = { iss: main.issuer, aud: 'gateway', sub: 'alice' }
const read = (claims, changes = {}) => readToken({ ...person, ...claims }, [{ ...main, ...changes }])

test('each issuer has its own audiences, and its subjects carry its name', () => {
  const theirs = { ...person, iss: partner.issuer }
  expect(formatSubject(readToken(person, issuers))).toBe('user:alice')
  expect(formatSubject(readToken({ ...theirs, aud: 'theirs' }, issuers))).toBe('user@partner:alice')
  expect(readToken(theirs, issuers)).toMatchObject({ invalid: true })
  expect(readToken({ ...person, aud: 'theirs' }, issuers)).toMatchObject({ invalid: true })
})

test.each([[undefined], ['https://main.example/'], [[partner.issuer, main.issuer]], [[main.issuer]]])(
  'an iss of %j is no issuer',
  (iss) => expect(readToken({ ...person, iss }, issuers)).toMatchObject({ invalid: true }),
)

describe('a token with no audience', () => {
  const cognito = { aud: undefined, client_id: 'app', token_use: 'access' }

  test('is taken only from a listed client', () => {
    expect(read(cognito, { clientIds: ['app'] })).toMatchObject({ type: 'user', id: 'alice', client: 'app' })
    expect(read(cognito)).toEqual({ problem: 'the token has no audience', invalid: true })
  })

  test.each([
    { client_id: 'other' },
    { client_id: undefined, azp: 'app' },
    { client_id: ['app'] },
    { token_use: 'id' },
    { token_use: undefined },
    { aud: 'another-api' },
    { aud: 'app' },
    { aud: [] },
    { aud: null },
  ])('is refused with %j', (change) => {
    expect(read({ ...cognito, ...change }, { clientIds: ['app'] })).toMatchObject({ invalid: true })
  })
})

test.each([
  [{ owner: 'acme', job: { protected: true } }, false],
  [{ owner: ['other', 'acme-labs'], job: { protected: 'true' } }, false],
  [{ owner: 'acme-evil', job: { protected: true } }, true],
  [{ owner: [['acme']], job: { protected: true } }, true],
  [{ owner: 'acme' }, true],
])('every required claim must have one of its values: %j', (claims, refused) => {
  const requiredClaims = { owner: ['acme', 'acme-labs'], 'job.protected': ['true'] }
  expect('problem' in read(claims, { requiredClaims })).toBe(refused)
})

test.each([
  ['realm_access.roles', { realm_access: { roles: ['dev'] } }, ['dev']],
  ['https://example.com/groups', { 'https://example.com/groups': ['dev'] }, ['dev']],
  ['a.b', { 'a.b': ['whole'], a: { b: ['nested'] } }, ['whole']],
  ['kubernetes.io.namespace', { 'kubernetes.io': { namespace: 'team-a' } }, ['team-a']],
  ['resource_access.my.app.roles', { resource_access: { 'my.app': { roles: ['dev'] } } }, ['dev']],
  ['constructor.name', {}, []],
  ['sub.0', {}, []],
])('groups are read from %s', (groupsClaim, claims, groups) => {
  expect(read(claims, { groupsClaim }).groups).toEqual(groups)
})

test('groups that overflowed are told from none', () => {
  const overflowed = (claims, changes?) => read(claims, changes).groupsOverflowed
  expect(overflowed({ _claim_names: { groups: 'src1' } })).toBe(true)
  expect(overflowed({ hasgroups: true })).toBe(true)
  expect(overflowed({})).toBeUndefined()
  expect(overflowed({ _claim_names: { groups: 'src1' } }, { groupsClaim: 'roles' })).toBeUndefined()
})

test('callers who differ share no subject, tuple, agent client or context', () => {
  const pieces = [
    'a',
    'p',
    'p/',
    '%@p/',
    '@p:',
    ':',
    'user@p:',
    'client@p:',
    'service_account@p:',
    'service_account:',
  ]
  const id = fc.array(fc.constantFrom(...pieces, 'x'.repeat(250)), { minLength: 1, maxLength: 2 })
  const callers = fc.record({
    type: fc.constantFrom('user', 'service_account'),
    id: id.map((parts) => parts.join('')),
    issuer: fc.constantFrom(undefined, 'p', 'a'),
  })
  const owners = new Map()
  function claim(key, owner) {
    expect(owners.get(key) ?? owner).toBe(owner)
    owners.set(key, owner)
  }
  for (const caller of fc.sample(callers, { seed: 1, numRuns: 4000 })) {
    const subject = formatSubject(caller)
    expect(parseSubject(subject)).toEqual(caller)
    claim(`tuple ${subjectObject(caller)}`, subject)
    expect(subjectObject(caller).length).toBeLessThanOrEqual(256)
    expect(subjectObject(caller).startsWith('user:')).toBe(subject.startsWith('user:'))
    for (const key of agentClientKeys({ ...caller, client: caller.id }))
      claim(`client ${key}`, `${caller.issuer}`)
    for (const name of contextNamesOf(caller).filter(Boolean)) claim(`context ${name}`, `${caller.issuer}`)
  }
})

test.each(['team@p:a', 'agent@p:a', 'user@:a', 'user@P:a', 'user@p@q:a', 'user@p:'])(
  '%s is no subject',
  (text) => {
    expect(parseSubject(text)).toBeUndefined()
  },
)

test.each([
  [[partner, { ...partner, issuer: main.issuer }], 'is listed twice'],
  [[partner, { ...partner, name: 'again' }], 'is listed twice'],
  [[{ ...partner, audiences: undefined }], 'must have audiences or clientIds'],
  [[{ ...partner, inCluster: true, jwksUrl: 'https://keys.example' }], 'inCluster together with'],
  [[{ ...partner, audiences: [partner.issuer] }], "an audience of Toolplane's own"],
  [[{ ...partner, audiences: ['https://kubernetes.default.svc'] }], "an audience of Toolplane's own"],
  [[{ ...partner, name: 'a:b' }], 'lower-case letters'],
])('further issuers are refused: %#', (given, message) => {
  expect(furtherIssuers.safeParse(given).error?.message).toContain(message)
})

test("a gateway's URLs are told from others of its origin", () => {
  const isOurs = (path) => isGatewayUrl(`https://tools.example${path}`, 'https://tools.example')
  const ours = ['/mcp', '/mcp/', '/mcp/docs', '/team-a/docs/mcp', '/_toolsets/team-a/mine/mcp/']
  expect([...ours, '', '/', '/api', '.evil.example/mcp'].filter(isOurs)).toEqual(ours)
})

test('the API and a gateway identify people alike only by the same issuer and claim', () => {
  const differs = (gateway, api) =>
    identityDifference({ mode: 'jwt', ...main, ...gateway }, { ...main, ...api })
  const entra = { issuer: 'https://login.microsoftonline.com/tenant/v2.0' }
  const okta = (host, server) => ({ issuer: `https://${host}/oauth2/${server}` })
  expect(differs({}, {})).toBeUndefined()
  expect(differs({ issuers: [partner] }, partner)).toBeUndefined()
  expect(differs({}, partner)).toMatch(/does not trust/)
  expect(differs({ identityClaim: 'email' }, {})).toMatch(/same identity claim/)
  expect(differs(entra, entra)).toMatch(/oid/)
  expect(differs({ ...entra, identityClaim: 'oid' }, { ...entra, identityClaim: 'oid' })).toBeUndefined()
  expect(differs(okta('acme.okta.com', 'aus1'), okta('acme.okta.com', 'default'))).toBeUndefined()
  expect(differs(okta('acme.okta.com', 'aus1'), okta('other.okta.com', 'aus1'))).toMatch(/does not trust/)
})
