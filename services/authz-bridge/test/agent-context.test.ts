import { agentContextSettings, contextVerifier } from '@toolplane/identity/agent-context'
import { agentContextHeader, agentContextHeaders, agentSignatureHeader } from '@toolplane/model'
import { readSettings } from '@toolplane/service-kit'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { secret } from './support/gateway.ts'

const issued = 1_750_000_000
const verifier = (environment) => contextVerifier(readSettings(z.object(agentContextSettings), environment))
const rotating = verifier({
  CAIPE_AGENT_CONTEXT_HMAC_SECRET: secret,
  CAIPE_AGENT_CONTEXT_HMAC_SECRET_PREVIOUS: 'older',
})
function verdict(headers, now = issued) {
  const context = rotating(headers, ['alice'], now * 1000)
  return typeof context === 'string' ? context : `${context.kind} ${context.agent_id}`
}
const plain = { agent_id: 'agent-a', exp: issued + 300, iat: issued }
const local = 'mcp-local-agent-0123456789abcdef'

test.each([
  [plain, '0b134b9b258c4fb4d11c4e911b2f7148061c43951c856d330dbf9714be4baed8', 'dynamic agent-a'],
  [
    { agent_id: local, iat: issued, exp: issued + 28_800, kind: 'local' },
    '9731792e3da5c98ade6dff2edc6cdcbaa22d14ebde297d69e27147322e668452',
    `local ${local}`,
  ],
  [
    { agent_id: 'agent-a', iat: issued, exp: issued + 301, kind: 'dynamic' },
    '6284da379cd19310d391d1717b6b793312ae8a6adc2c4611e8f63a9e1894cff2',
    'invalid',
  ],
  [
    { agent_id: 'agent-a', exp: 4_102_444_800 },
    '315e13bc6195d920a13bed78c35ae375cd0f2cc3892d6b5d8040823a023ff1ba',
    'invalid',
  ],
])("CAIPE's signature of %j", (payload, signature, expected) => {
  const headers = agentContextHeaders(secret, payload)
  expect(headers[agentSignatureHeader]).toBe(signature)
  expect(verdict(headers)).toBe(expected)
})

test('a context holds from a little before its issue through its last second', () => {
  const at = (offset) => verdict(agentContextHeaders(secret, plain), issued + offset)
  expect([-6, -5, 300, 301].map(at)).toEqual(['invalid', 'dynamic agent-a', 'dynamic agent-a', 'invalid'])
})

test.each([
  { iat: undefined },
  { iat: '1' },
  { iat: issued + 0.5 },
  { iat: 4_102_444_700, exp: 4_102_444_800 },
  { kind: null },
  { kind: 'static' },
  { agent_id: '' },
  { sub: 'bob' },
  { sub: '' },
])('a signed context with %j is invalid', (fields) => {
  expect(verdict(agentContextHeaders(secret, { ...plain, ...fields }))).toBe('invalid')
})

test('only the two secrets sign, and only in lower-case hex', () => {
  const headers = agentContextHeaders('older', { ...plain, sub: 'alice' })
  const signature = headers[agentSignatureHeader]
  expect(verdict(headers)).toBe('dynamic agent-a')
  expect(verdict(agentContextHeaders('another', plain))).toBe('invalid')
  expect(verdict(agentContextHeaders(secret, []))).toBe('invalid')
  for (const bad of ['0'.repeat(64), signature.toUpperCase(), 'é'.repeat(64), '']) {
    expect(verdict({ ...headers, [agentSignatureHeader]: bad })).toBe('invalid')
  }
  expect(verdict({ ...headers, [agentContextHeader]: '' })).toBe('invalid')
  expect(verdict({})).toBe('missing')
  expect(verifier({ CAIPE_AGENT_CONTEXT_HMAC_SECRET: ' ' })).toBeUndefined()
})
