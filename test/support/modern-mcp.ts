import { once } from 'node:events'
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'
import { rpc } from './mcp-client.ts'
import { allowUpstream } from './resolver.ts'

const revision = '2026-07-28'

/** A body and its headers in MCP 2026-07-28, as `stack.post` takes them. */
export function modernRequest(method: string, params = {}) {
  const _meta = { 'io.modelcontextprotocol/protocolVersion': revision }
  const name = params.name ?? params.uri ?? params.taskId
  const headers = {
    'mcp-protocol-version': revision,
    'mcp-method': method,
    ...(name && { 'mcp-name': name }),
  }
  return [rpc(method, { ...params, _meta }), { headers }] as const
}

/** A server written by hand, since no SDK speaks every revision with tasks. Assign to `answers` to change a result. */
export async function startModernUpstream(given = {}) {
  const capabilities = { tools: { listChanged: true }, prompts: {}, resources: {}, logging: {} }
  const tools = ['get_doc', 'get_secret', 'delete_doc'].map((name) => ({
    name,
    inputSchema: { type: 'object' },
  }))
  const answers = {
    initialize: ({ protocolVersion }) => ({
      protocolVersion,
      capabilities,
      serverInfo: { name: 'modern', version: '1' },
    }),
    'tools/list': () => ({ tools }),
    'tools/call': ({ name }) => ({ content: [{ type: 'text', text: `called ${name}` }] }),
    'prompts/list': () => ({ prompts: [{ name: 'greet' }] }),
    'resources/list': () => ({ resources: [{ name: 'a', uri: 'docs://a' }] }),
    'resources/templates/list': () => ({ resourceTemplates: [{ name: 'any', uriTemplate: 'docs://{any}' }] }),
    'resources/read': ({ uri }) => ({ contents: [{ uri, text: `read ${uri}` }] }),
    'logging/setLevel': () => ({}),
    ...given,
  }
  const requests = []
  const server = createServer(async (request, response) => {
    if (request.method !== 'POST') return response.writeHead(405).end()
    const { id, method, params } = JSON.parse(await text(request))
    requests.push({ method, params, headers: request.headers })
    if (id === undefined) return response.writeHead(202).end()
    const send = (message) => response.write(`data: ${JSON.stringify({ jsonrpc: '2.0', ...message })}\n\n`)
    response.writeHead(200, { 'content-type': 'text/event-stream' })
    if (method === 'subscriptions/listen') {
      send({ method: 'notifications/subscriptions/acknowledged', params })
      send({ method: 'notifications/tools/list_changed' })
    } else if (answers[method]) send({ id, result: answers[method](params) })
    else send({ id, error: { code: -32601, message: 'Method not found' } })
    response.end()
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const { port } = server.address()
  allowUpstream(port)
  return {
    url: `http://127.0.0.1:${port}/mcp`,
    answers,
    received: (method: string) => requests.filter((request) => request.method === method),
    stop: () => server.close().closeAllConnections(),
  }
}
