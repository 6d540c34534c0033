// Where a stand-in could be kinder than agentgateway. `gives` is what a client sees of either.
import { gzipSync } from 'node:zlib'
import { limits } from '@toolplane/model'
import { expect } from 'vitest'
import { initialize, rpc, toolCall } from '../../../test/support/mcp-client.ts'

export interface ParityCase {
  name: string
  /** How the upstream answers: with JSON, with a stream, or over the older SSE transport. Default: each in turn. */
  over?: ('json' | 'stream' | 'sse')[]
  /** Sent in an open session, unless it opens one or is of MCP 2026-07-28. */
  request: object
  /** What the upstream answers: a value, JSON, or a function of the request. */
  result?: unknown
  /** In place of `result`. */
  respond?(response): void
  /** Where an SSE upstream says to post. It listens at /v1/messages. */
  endpoint?: string
  gives: object
  /** What version 1.4 gives instead. */
  in14?: object
}

const failed = { status: 200, code: -32603 }
const unsent = { status: 500, code: -32603 }
const gives = (result: unknown) => ({ status: 200, result })

export const greeting = {
  protocolVersion: '2025-06-18',
  capabilities: {},
  serverInfo: { name: 'docs', version: '1' },
}

const tool = { name: 'get_doc', inputSchema: { type: 'object' } }
const call = toolCall('get_doc')
const text = (length: number) => ({ content: [{ type: 'text', text: 'x'.repeat(length) }] })
const nested = (depth: number) =>
  `{"content":[],"structuredContent":${'{"a":'.repeat(depth)}1${'}'.repeat(depth)}}`
const answer = (result: object) => JSON.stringify({ jsonrpc: '2.0', id: 1, result })
const modern = (method: string, params = {}) =>
  rpc(method, {
    ...params,
    _meta: {
      'io.modelcontextprotocol/protocolVersion': '2026-07-28',
      'io.modelcontextprotocol/clientCapabilities': {},
    },
  })
const events =
  (...data: string[]) =>
  (response) =>
    response
      .writeHead(200, { 'content-type': 'text/event-stream' })
      .end(data.map((json) => `data: ${json}\n\n`).join(''))

const lists = {
  'tools/list': ['tools', tool],
  'prompts/list': ['prompts', { name: 'greet' }],
  'resources/list': ['resources', { name: 'a', uri: 'file:///a' }],
  'resources/templates/list': ['resourceTemplates', { name: 'a', uriTemplate: 'file:///{a}' }],
} as const

const listCases = Object.entries(lists).flatMap(([method, [key, item]]): ParityCase[] => [
  {
    name: `${method} loses its cursor, and fields that the proxy does not know`,
    request: rpc(method),
    result: { [key]: [{ ...item, title: null, extra: 1, _meta: { a: 1 } }], nextCursor: '2', extra: 1 },
    gives: gives({ [key]: [{ ...item, _meta: { a: 1 } }] }),
  },
  {
    name: `${method} fails whole for one item with no name`,
    over: ['json'],
    request: rpc(method),
    result: { [key]: [item, { ...item, name: undefined }] },
    gives: failed,
  },
  { name: `${method} fails with no list`, over: ['json'], request: rpc(method), result: {}, gives: failed },
])

const badTools = Object.entries({
  'no inputSchema': { inputSchema: undefined },
  'a null inputSchema': { inputSchema: null },
  'an outputSchema that is true': { outputSchema: true },
  'a description that is a list': { description: ['a'] },
  'a hint that is text': { annotations: { readOnlyHint: 'true' } },
  "an icon's sizes as text": { icons: [{ src: 'data:,', sizes: '48x48' }] },
}).map(
  ([fault, fields]): ParityCase => ({
    name: `tools/list fails whole for one tool with ${fault}`,
    request: rpc('tools/list'),
    result: { tools: [tool, { ...tool, name: 'other', ...fields }] },
    gives: failed,
  }),
)

const unreadable = [
  ['a lone surrogate in a list', rpc('tools/list'), { tools: [{ ...tool, description: '\ud83d' }] }],
  ['a lone surrogate in a result', call, { content: [{ type: 'text', text: 'a\udc00' }] }],
  ['a result nested too deeply', call, nested(limits.mcpNestingDepth)],
  ['a number that no double holds', call, '{"content":[],"structuredContent":{"a":1e999}}'],
].flatMap(([name, request, result]): ParityCase[] => [
  { name: `${name} fails`, over: ['json'], request, result, gives: unsent },
  { name: `${name} fails`, over: ['stream'], request, result, gives: failed },
])

export const parityCases: ParityCase[] = [
  ...listCases,
  ...badTools,
  ...unreadable,
  {
    name: 'a surrogate pair and an escaped backslash pass',
    request: call,
    result: '{"content":[{"type":"text","text":"\\ud83d\\ude00 \\\\ud83d"}]}',
    gives: gives({ content: [{ type: 'text', text: '😀 \\ud83d' }] }),
  },
  {
    name: "a tool's `execution` and unknown hints are dropped",
    over: ['json'],
    request: rpc('tools/list'),
    result: { tools: [{ ...tool, execution: { taskSupport: 'required' }, annotations: { costHint: 1 } }] },
    gives: gives({ tools: [{ ...tool, annotations: {} }] }),
  },
  { name: 'a result of 3 MB arrives', request: call, result: text(3e6), gives: gives(text(3e6)) },
  {
    name: 'a result of 17 MB arrives',
    over: ['json'],
    request: call,
    result: text(17e6),
    gives: gives(text(17e6)),
  },
  {
    name: 'a result over the limit fails',
    over: ['json'],
    request: call,
    respond: (response) =>
      response
        .writeHead(200, { 'content-type': 'application/json' })
        .end(Buffer.alloc(limits.mcpResultBytes + 1, ' ').fill(answer(text(1)), 0, answer(text(1)).length)),
    gives: unsent,
  },
  {
    name: 'a request keeps its own limit',
    over: ['json'],
    request: toolCall('get_doc', { text: 'x'.repeat(limits.mcpBodyBytes) }),
    gives: { status: 413 },
  },
  {
    name: 'a compressed result arrives',
    over: ['json'],
    request: call,
    respond: (response) =>
      response
        .writeHead(200, { 'content-type': 'application/json', 'content-encoding': 'gzip' })
        .end(gzipSync(answer(text(1)))),
    gives: gives(text(1)),
  },
  {
    name: 'an event that is no message ends the answer',
    over: ['stream'],
    request: call,
    respond: events('keep-alive', answer(text(1))),
    gives: failed,
  },
  {
    name: 'an answer without `jsonrpc` fails',
    over: ['stream'],
    request: call,
    respond: events('{"id":1,"result":{"content":[]}}'),
    gives: failed,
  },
  {
    name: "an error without a code is not the upstream's",
    over: ['stream'],
    request: call,
    respond: events('{"jsonrpc":"2.0","id":1,"error":{"message":"no"}}'),
    gives: failed,
  },
  {
    name: 'a request that is only accepted fails',
    over: ['json'],
    request: call,
    respond: (response) => response.writeHead(202).end(),
    gives: unsent,
  },
  {
    name: 'a server that names no version cannot be connected to',
    request: initialize,
    result: { ...greeting, serverInfo: { name: 'docs' } },
    gives: failed,
  },
  {
    name: 'a client that names no version cannot connect',
    over: ['json'],
    request: rpc('initialize', { ...initialize.params, clientInfo: { name: 'test' } }),
    gives: { status: 400 },
  },
  {
    name: 'a lone surrogate in a request is refused',
    over: ['json'],
    request: toolCall('get_doc', { text: '\ud83d' }),
    gives: { status: 400 },
  },
  {
    name: 'arguments that are no object are refused',
    over: ['json'],
    request: toolCall('get_doc', ['a']),
    gives: unsent,
  },
  {
    name: 'an unknown log level is refused',
    over: ['json'],
    request: rpc('logging/setLevel', { level: 'trace' }),
    gives: unsent,
  },
  ...[400, 404, 405].map(
    (status): ParityCase => ({
      name: `an older server's ${status} to server/discover says that it has no such method`,
      over: ['json'],
      request: modern('server/discover'),
      respond: (response) => response.writeHead(status).end(),
      gives: { status: 200, code: -32601 },
      in14: { status },
    }),
  ),
  {
    name: 'a server may send no request to a client of MCP 2026-07-28',
    over: ['stream'],
    request: modern('tools/call', { name: 'get_doc' }),
    respond: events(JSON.stringify(rpc('ping', undefined, 7)), answer(text(1))),
    gives: failed,
  },
  {
    name: 'a redirect is a failure that names its cause',
    over: ['json'],
    request: call,
    respond: (response) => response.writeHead(307, { location: '/other' }).end(),
    gives: { status: 502, proxyStatus: expect.stringMatching(/details=".*redirects/) },
  },
  {
    name: 'an unreadable answer is skipped, so its request goes on waiting',
    over: ['sse'],
    request: call,
    result: `"\\ud83d"}\n\ndata: ${answer(text(1)).slice(0, -1)}`,
    gives: gives(text(1)),
  },
  {
    name: 'a relative endpoint is taken to start at the root',
    over: ['sse'],
    request: initialize,
    endpoint: 'messages',
    gives: unsent,
  },
  {
    name: 'a call cannot ask for a task as in MCP 2025-11-25',
    over: ['json'],
    request: rpc('tools/call', { name: 'get_doc', task: { ttl: 1000 } }),
    result: ({ params }) => text('task' in params ? 1 : 0),
    gives: gives(text(0)),
  },
  {
    name: "an older client's sampling, elicitation and roots are kept from the server",
    over: ['json'],
    request: rpc('initialize', {
      ...initialize.params,
      capabilities: { sampling: {}, elicitation: {}, roots: {} },
    }),
    result: ({ params }) => ({ ...greeting, instructions: JSON.stringify(params.capabilities) }),
    gives: gives({ ...greeting, instructions: '{}' }),
  },
  {
    name: "a client's reply is accepted",
    request: { jsonrpc: '2.0', id: 7, result: {} },
    over: ['json'],
    gives: { status: 202 },
    in14: { status: 500 },
  },
]
