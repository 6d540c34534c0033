import { text as readText } from 'node:stream/consumers'
import { pipeline } from 'node:stream/promises'
import { Server } from '@modelcontextprotocol/sdk/server/index.js'
import { ResultSchema } from '@modelcontextprotocol/sdk/types.js'
import { defaultGatewayKey } from '@toolplane/dev-env/boot/boot'
import { serveHttp } from '@toolplane/dev-env/serve-http'
import { omit } from 'es-toolkit'
import { request } from 'undici'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { scenariosPassedAt } from '../support/conformance.ts'
import { eventually } from '../support/eventually.ts'
import { manifest, route } from '../support/manifests.ts'
import { connectMcp } from '../support/mcp-client.ts'
import { isAgentgateway14 } from '../support/proxy.ts'
import { serveMcp } from '../support/serve-mcp.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { defaultUrl, modernOnly, text, textOf } from './support.ts'

let stack: Stack

// The suite has no way to send a token.
beforeAll(async () => {
  stack = await startStack()
  await stack.apply(manifest('GatewayPolicy', defaultGatewayKey, { auth: { mode: 'none' } }))
})
afterAll(() => stack.stop())

const words = { type: 'text', text: 'words' }
const image = { type: 'image', data: 'AAAA', mimeType: 'image/png' }
const embedded = {
  type: 'resource',
  resource: { uri: 'test://embedded', mimeType: 'text/plain', text: 'words' },
}

const notifying =
  (method: string, paramsOf) =>
  async (call, { sendNotification }) => {
    for (const step of [0, 50, 100]) await sendNotification({ method, params: paramsOf(step, call) })
    return text('done')
  }
const asking =
  (method: string, params: object) =>
  async (_, { sendRequest }) =>
    text(JSON.stringify(await sendRequest({ method, params }, ResultSchema)))

const tools = {
  test_simple_text: () => text('words'),
  test_image_content: () => ({ content: [image] }),
  test_audio_content: () => ({ content: [{ type: 'audio', data: 'AAAA', mimeType: 'audio/wav' }] }),
  test_embedded_resource: () => ({ content: [embedded] }),
  test_multiple_content_types: () => ({ content: [words, image, embedded] }),
  test_error_handling: () => ({ ...text('it failed'), isError: true }),
  test_tool_with_logging: notifying('notifications/message', (data) => ({ level: 'info', data })),
  test_tool_with_progress: notifying('notifications/progress', (progress, { _meta }) => ({
    ..._meta,
    progress,
    total: 100,
  })),
  test_sampling: asking('sampling/createMessage', {
    messages: [{ role: 'user', content: words }],
    maxTokens: 9,
  }),
  test_elicitation: asking('elicitation/create', {
    message: 'Who?',
    requestedSchema: { type: 'object', properties: {} },
  }),
  test_session: (_, { sessionId }) => text(sessionId),
}

const answers = {
  'tools/list': () => ({
    tools: Object.keys(tools).map((name) => ({ name, description: name, inputSchema: { type: 'object' } })),
  }),
  'tools/call': (params, extra) => tools[params.name](params, extra),
  'prompts/list': () => ({ prompts: [{ name: 'test_simple_prompt', description: 'simple' }] }),
  'prompts/get': ({ arguments: given = {} }) => ({
    messages: [{ ...words, text: JSON.stringify(given) }, image, embedded].map((content) => ({
      role: 'user',
      content,
    })),
  }),
  'resources/list': () => ({ resources: [{ uri: 'test://static-text', name: 'text', description: 'text' }] }),
  'resources/templates/list': () => ({ resourceTemplates: [] }),
  'resources/read': ({ uri }) => ({
    contents: [
      { uri, mimeType: 'text/plain', ...(uri.endsWith('binary') ? { blob: 'AAAA' } : { text: uri }) },
    ],
  }),
  'resources/subscribe': () => ({}),
  'resources/unsubscribe': () => ({}),
  'completion/complete': () => ({ completion: { values: ['paris'] } }),
}

/** The tools, prompts and resources that the suite asks for by name. */
function suiteServer() {
  const capabilities = {
    tools: {},
    prompts: {},
    resources: { subscribe: true },
    completions: {},
    logging: {},
  }
  const server = new Server({ name: 'suite', version: '1' }, { capabilities })
  server.fallbackRequestHandler = async ({ method, params }, extra) => answers[method](params, extra)
  return server
}

/** Those names are fixed, so this puts the route's id before them. It changes nothing else. */
const withPrefix = (prefix: string) =>
  serveHttp(async (incoming, response) => {
    const body = (await readText(incoming)).replaceAll('"name":"test_', `"name":"${prefix}test_`)
    const headers = omit(incoming.headers, ['content-length', 'connection'])
    const answer = await request(defaultUrl(stack), {
      method: incoming.method,
      headers,
      body: body || undefined,
    })
    response.writeHead(answer.statusCode, answer.headers).flushHeaders()
    await pipeline(answer.body, response)
  })

async function serveOnly(url: string) {
  await stack.apply(route('suite', url))
  await eventually(async () => (await stack.get('ToolRoute', 'suite')).status.tools?.length > 0)
}

test("what passes against a server with the suite's own tools passes through a Toolset", async () => {
  const { url } = stack.keep(await serveMcp(suiteServer))
  await serveOnly(url)
  const front = stack.keep(await withPrefix('suite__'))
  const [direct, through] = await Promise.all([url, `${front.url}/mcp`].map(scenariosPassedAt))
  const asks = ['tools-call-sampling', 'tools-call-elicitation']
  expect(direct).toEqual(
    expect.arrayContaining([...asks, 'tools-call-with-progress', 'resources-read-binary']),
  )
  expect(direct.filter((name) => !through.includes(name))).toEqual(isAgentgateway14() ? asks : [])
}, 180_000)

test("anonymous clients without sessions share no server's session, and leave none open", async () => {
  const upstream = stack.keep(await serveMcp(suiteServer))
  await serveOnly(upstream.url)
  const client = await connectMcp(defaultUrl(stack), {}, modernOnly)
  const sessionOf = async () => textOf(await client.callTool({ name: 'suite__test_session' }))
  const sessions = [await sessionOf(), await sessionOf()]
  expect(sessions[0]).not.toBe(sessions[1])
  const closed = () =>
    upstream.requests.flatMap(({ method, headers }) => (method === 'DELETE' ? headers['mcp-session-id'] : []))
  await eventually(() => expect(closed()).toEqual(expect.arrayContaining(sessions)))
})
