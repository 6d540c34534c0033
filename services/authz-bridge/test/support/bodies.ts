import { gzipSync } from 'node:zlib'
import { ask, call } from './gateway.ts'

const withId = (id) => `{"jsonrpc":"2.0",${id}"method":"tools/call","params":{"name":"read"}}`
const withParams = (params) => `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":${params}}`
const long = call('read', { text: 'x'.repeat(70_000) })
const unsafeIds = ['null', '1.5', '1.0', '1e2', 'true', '-0', '9223372036854775808', '[1]', '{}']

/** Each is a name, a body, and what else differs in the request. */
export const unreadableBodies = [
  ['missing', ''],
  ['cut and marked', call('read'), { size: -1 }],
  ['cut silently', long.slice(0, 65_536), { size: 0 }],
  ['cut after a whole message', call('read'), { size: 0, headers: { 'content-length': '70000' } }],
  ['decoded with loss', call('\uFFFD'), { size: call('x').length }],
  ['over the limit', call('read', { text: 'x'.repeat(2 ** 21) })],
  ['compressed', gzipSync(call('read')), { headers: { 'content-encoding': 'gzip' } }],
  ['said to be compressed', call('read'), { headers: { 'content-encoding': 'br' } }],
  ['a batch', `[${call('read')}]`],
  ['null', 'null'],
  ['two messages', ask('ping') + call('read')],
  ['after a byte order mark', `\uFEFF${call('read')}`],
  ['UTF-16', Buffer.from(call('read'), 'utf16le')],
  ['Latin-1', Buffer.from(call('read', { text: 'é' }), 'latin1')],
  ['with two methods', '{"id":1,"method":"tools/call","params":{"name":"delete"},"method":"ping"}'],
  ['with two names', withParams('{"name":"delete","name":"read"}')],
  ['with two names, one escaped', withParams('{"name":"delete","n\\u0061me":"read"}')],
  ['with a repeated argument', withParams('{"name":"read","arguments":{"a":[{"b":1,"b":2}]}}')],
  ['with Name', withParams('{"name":"read","Name":"delete"}')],
  ['with METHOD', '{"id":1,"method":"ping","METHOD":"tools/call"}'],
  ['with a long s in params', withId('"id":1,"paramſ":{"name":"delete"},')],
  ['with a dotless i in id', withId('"id":1,"ıd":2,')],
  ['a reply with Method', '{"id":1,"result":{},"Method":"tools/call"}'],
  ['both request and reply', '{"id":1,"method":"ping","result":{}}'],
  ['with a number for a name', withParams('{"name":5}')],
  ['with half a surrogate pair in the name', withParams('{"name":"\\ud800"}')],
  ['with params by position', withParams('["read"]')],
  ['with a name over the limit', call('x'.repeat(1025))],
  ['nested a million deep', withParams(`{"name":"read","arguments":${'['.repeat(1e6)}${']'.repeat(1e6)}}`)],
  ['with no id', withId('')],
  ['with two ids', withId('"id":1,"id":2,')],
  ...unsafeIds.map((id) => [`with id ${id}`, withId(`"id":${id},`)]),
  ['on a GET', call('read'), { method: 'GET' }],
  ['on a DELETE', call('read'), { method: 'DELETE' }],
  ['on a PUT', call('read'), { method: 'PUT' }],
]

const versions = ['2024-11-05', '2025-03-26', '2025-06-18', '2025-11-25']
const modern = { 'mcp-protocol-version': '2026-07-28' }
const _meta = { 'io.modelcontextprotocol/protocolVersion': '2026-07-28' }

export const honestBodies = [
  ['a notification', '{"jsonrpc":"2.0","method":"notifications/initialized"}'],
  ['a reply', '{"jsonrpc":"2.0","id":0,"result":{"roots":[]}}'],
  ['an error reply', '{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"no"}}'],
  ['a GET stream', '', { method: 'GET' }],
  ['a DELETE', '', { method: 'DELETE' }],
  ['a 1 MiB argument', call('read', { text: '"\\'.repeat(2 ** 18) })],
  ['an integer of 4,401 digits', withParams(`{"name":"read","arguments":{"n":${'9'.repeat(4401)}}}`)],
  ['arguments that differ by case', call('read', { name: 1, Name: 2, ID: 3 })],
  ['indented JSON', JSON.stringify(JSON.parse(call('read')), null, '\t')],
  ...['"a"', '0', '-9223372036854775808'].map((id) => [`id ${id}`, withId(`"id":${id},`)]),
  ...['a b', 'a:b', 'a#b', '*', 'é'.repeat(1024)].map((name) => [`the tool ${name.slice(0, 5)}`, call(name)]),
  ...versions.map((protocolVersion) => [
    `initialize of ${protocolVersion}`,
    JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'initialize', params: { protocolVersion } }),
  ]),
  ['discovery of 2026-07-28', ask('server/discover'), { headers: modern }],
  ['a call of 2026-07-28', withParams(JSON.stringify({ name: 'read', _meta })), { headers: modern }],
]
