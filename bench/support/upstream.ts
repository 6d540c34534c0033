import { json } from 'node:stream/consumers'
import { serveHttp } from '@toolplane/dev-env/serve-http'
import { memoize } from 'es-toolkit'
import { toolNames } from './workload.ts'

export const toolList = memoize((count: number) => ({
  tools: toolNames(count).map((name) => ({
    name,
    description: `Does ${name} to a record, and returns the record as it is afterwards.`,
    inputSchema: {
      type: 'object',
      properties: { id: { type: 'string', description: 'Which record.' }, verbose: { type: 'boolean' } },
      required: ['id'],
    },
  })),
}))

/** An MCP server that does next to nothing. Under `/tools/N` it has N tools. */
export const startUpstream = () =>
  serveHttp(async (request, response) => {
    if (request.method !== 'POST') return response.writeHead(405).end()
    const { id, method, params } = (await json(request)) as {
      id?: unknown
      method: string
      params: { protocolVersion?: string }
    }
    if (id === undefined) return response.writeHead(202).end()
    const results: Record<string, () => object> = {
      initialize: () => ({
        protocolVersion: params.protocolVersion,
        capabilities: { tools: {} },
        serverInfo: { name: 'bench', version: '1' },
      }),
      'tools/list': () => toolList(Number(request.url?.split('/')[2])),
      'tools/call': () => ({ content: [{ type: 'text', text: 'done' }] }),
    }
    const result = results[method]?.()
    const answer = result ? { result } : { error: { code: -32601, message: 'Method not found' } }
    return response
      .writeHead(200, { 'content-type': 'application/json' })
      .end(JSON.stringify({ jsonrpc: '2.0', id, ...answer }))
  })
