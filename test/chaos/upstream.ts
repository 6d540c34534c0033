import { json } from 'node:stream/consumers'
import { serveHttp } from '@toolplane/dev-env/serve-http'
import { holdsToken, type RunRecord } from './record.ts'

export const tools = ['get_doc', 'get_secret', 'delete_doc']

/** An MCP server at every path. A call counts as allowed when it gets here, whatever its caller is told. */
export const startUpstream = ({ calls, leaks }: RunRecord) =>
  serveHttp(async (request, response) => {
    if (holdsToken(request.rawHeaders.join()))
      leaks.push({ what: 'a token reached an upstream', where: request.url })
    if (request.method !== 'POST') return response.writeHead(405).end()
    const { id, method, params } = await json(request)
    if (id === undefined) return response.writeHead(202).end()
    if (method === 'tools/call') calls[params.arguments.call].reached = { at: Date.now(), path: request.url }
    const result = {
      initialize: {
        protocolVersion: params?.protocolVersion,
        capabilities: { tools: {} },
        serverInfo: { name: 'chaos', version: '1' },
      },
      'tools/list': { tools: tools.map((name) => ({ name, inputSchema: { type: 'object' } })) },
      'tools/call': { content: [] },
    }[method]
    const answer = result ? { result } : { error: { code: -32601, message: 'Method not found' } }
    response.writeHead(200, { 'content-type': 'application/json' })
    response.end(JSON.stringify({ jsonrpc: '2.0', id, ...answer }))
  })
