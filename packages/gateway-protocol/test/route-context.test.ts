import { expect, test } from 'vitest'
import { decodeRouteContext, encodeRouteContext } from '../src/index.ts'

const least = { server: 'docs', fingerprint: 'f00d', auth: 'jwt' }

test('defaults are left out, and filled in again', () => {
  const context = decodeRouteContext(least)
  expect(context).toEqual({
    ...least,
    origins: [],
    callerHeaders: [],
    ownHeaders: [],
    identityClaim: 'sub',
    groupsClaim: 'groups',
    agentContext: 'required',
    agentClients: new Map(),
  })
  expect(encodeRouteContext(context)).toEqual(least)
})

test('every other value travels', () => {
  const agentClients = new Map([
    ['__proto__', 'a"$b'],
    ['cli', '\ud800'],
  ])
  const context = {
    ...least,
    identityClaim: 'email',
    groupsClaim: 'roles',
    agentContext: 'optional',
    agentClients,
    origins: ['https://a.example', 'http://b.example:81'],
    callerHeaders: ['x-login'],
    ownHeaders: ['x-login', 'x-api-key'],
  }
  expect(decodeRouteContext(encodeRouteContext(context))).toEqual(context)
})

test.each([
  { server: undefined },
  { fingerprint: '' },
  { auth: undefined },
  { auth: 'off' },
  { identityClaim: '' },
  { agentContext: 'never' },
  { agentClients: '{' },
  { agentClients: 'null' },
  { agentClients: '["a"]' },
  { agentClients: '{"cli": 1}' },
  { clientIds: 'app' },
  { publicUrl: 'https://tools.example.com' },
  { issuer: 'https://idp.example.com', issuers: '[{}]' },
  { issuer: 'https://idp.example.com', requiredClaims: '{' },
  { newerSetting: 'on' },
])('%o gives no context', (change) => {
  expect(decodeRouteContext({ ...least, ...change })).toBeUndefined()
})
