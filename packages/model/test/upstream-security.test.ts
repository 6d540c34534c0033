import { expect, test } from 'vitest'
import { gatewayPolicySpec, routePolicySpec, secretsOf } from '../src/index.ts'

const credential = { name: 'key', file: 'key', namespaces: ['a'], hosts: ['example.com'] }
const withCredential = (change) => ({ credentials: [{ ...credential, ...change }] })

test.each([
  ...[
    'Authorization',
    'cookie',
    'Proxy-Authorization',
    'X-CAIPE-Agent-Context',
    'x-caipe-agent-context-signature',
    'mcp-session-id',
    'a"]',
  ].map((header) => ({ upstreamAuth: { mode: 'header', header } })),
  { upstreamAuth: { mode: 'header' } },
  { upstreamAuth: { mode: 'credential' } },
  { upstreamAuth: { mode: 'none', credential: 'key' } },
  { tls: { ca: '-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----' } },
])('a RoutePolicy cannot say %j', (spec) => {
  expect(routePolicySpec.safeParse(spec).success).toBe(false)
})

test.each([
  ...['/etc/passwd', '../key', 'a/../../key', 'a//b', '.', 'a\\b', undefined].map((file) =>
    withCredential({ file }),
  ),
  withCredential({ secret: { name: 'both' } }),
  withCredential({ file: undefined, secret: { name: 'key', key: '../token' } }),
  withCredential({ hosts: [] }),
  withCredential({ namespaces: [] }),
  withCredential({ prefix: 'a\r\nb: ' }),
  withCredential({ header: 'Host' }),
  withCredential({ type: 'ca', header: 'x-key' }),
  { credentials: [credential, credential] },
  ...['https://example.com/path', 'https://example.com?a', 'example.com'].map((publicUrl) => ({ publicUrl })),
  ...['*', 'https://*.example.com', 'https://example.com/', 'null'].map((origin) => ({
    corsOrigins: [origin],
  })),
])('a GatewayPolicy cannot say %j', (spec) => {
  expect(gatewayPolicySpec.safeParse(withCredential({})).success).toBe(true)
  expect(gatewayPolicySpec.safeParse(spec).success).toBe(false)
})

test('each Secret is named once', () => {
  const credentials = ['b', 'a', 'b'].map((name) => ({ secret: { name } }))
  expect(secretsOf({ credentials: [credential, ...credentials] })).toEqual(['a', 'b'])
  expect(secretsOf(undefined)).toEqual([])
})
