import { Server } from '@modelcontextprotocol/sdk/server/index.js'
import { CallToolRequestSchema, ListToolsRequestSchema } from '@modelcontextprotocol/sdk/types.js'
import { serveMcp } from './serve-mcp.ts'

export interface UpstreamScript {
  /** Names, or whole definitions. */
  tools?: (string | { name: string; [field: string]: unknown })[]
  /** With either, it also reads any resource. */
  prompts?: { name: string; [field: string]: unknown }[]
  resourceTemplates?: { name: string; uriTemplate: string }[]
  instructions?: string
  pageSize?: number
  /** Options for an https server. */
  tls?: object
  /** Answers 401 to a request without this bearer token. */
  bearer?: string
  /** Gives a call's result. The default is the text `called NAME`. */
  onCall?: (params: { name: string; arguments?: object }, extra) => unknown
  /** May answer a request itself, and says so by giving true. */
  intercept?: (request, response) => unknown
}

const defaultTools = ['get_doc', 'list_docs', 'get_secret', 'delete_doc']

function contentOf({ prompts = [], resourceTemplates = [] }: UpstreamScript, { method, params }) {
  const text = `got ${params?.name ?? params?.uri}`
  return {
    'prompts/list': { prompts },
    'prompts/get': { messages: [{ role: 'user', content: { type: 'text', text } }] },
    'resources/list': { resources: [] },
    'resources/templates/list': { resourceTemplates },
    'resources/read': { contents: [{ uri: params?.uri, text }] },
    'completion/complete': { completion: { values: [] } },
  }[method]
}

/** An MCP server that records its requests. Assign to any field of the script to change what it does. */
export async function startUpstream(given: UpstreamScript = {}) {
  const script = { tools: defaultTools, ...given }

  function createServer() {
    const hasContent = !!(script.prompts ?? script.resourceTemplates)
    const capabilities = { tools: {}, ...(hasContent && { prompts: {}, resources: {} }) }
    const { instructions } = script
    const server = new Server({ name: 'upstream', version: '1.0.0' }, { capabilities, instructions })
    if (hasContent) server.fallbackRequestHandler = async (request) => contentOf(script, request)
    server.setRequestHandler(ListToolsRequestSchema, ({ params }) => {
      const start = Number(params?.cursor ?? 0)
      const end = start + (script.pageSize ?? Infinity)
      const tools = script.tools.slice(start, end).map((tool) => ({
        inputSchema: { type: 'object' },
        ...(typeof tool === 'string' ? { name: tool } : tool),
      }))
      return { tools, nextCursor: end < script.tools.length ? String(end) : undefined }
    })
    server.setRequestHandler(
      CallToolRequestSchema,
      ({ params }, extra) =>
        script.onCall?.(params, extra) ?? { content: [{ type: 'text', text: `called ${params.name}` }] },
    )
    return server
  }

  const served = await serveMcp(
    createServer,
    (request, response) => {
      if (!script.bearer || request.headers.authorization === `Bearer ${script.bearer}`) {
        return script.intercept?.(request, response)
      }
      response.writeHead(401, { 'www-authenticate': 'Bearer' }).end()
      return true
    },
    script.tls,
  )
  return Object.assign(script, served, {
    /** The names of the tools that were called, oldest first. */
    calls: () => served.received('tools/call').map(({ message }) => message.params.name),
  })
}
