import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Client, Progress } from '@modelcontextprotocol/client'
import { NodeStreamableHTTPServerTransport } from '@modelcontextprotocol/node'
import { Server } from '@modelcontextprotocol/server'
import { z } from 'zod'

// The caller decides how long to wait. This is the longest that a timer can run.
const noTimeout = 2 ** 31 - 1

/** Answers one HTTP request from a stdio server. All callers share the process, so there are no sessions. */
export async function serveClient(
  client: Client,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  if (request.method !== 'POST') return void response.writeHead(405, { allow: 'POST' }).end()
  const { tools, prompts, resources, completions } = client.getServerCapabilities() ?? {}
  // Without sessions there is no one to tell of a change.
  const offered = Object.entries({ tools, prompts, resources, completions }).filter(([, given]) => given)
  const server = new Server(client.getServerVersion() ?? { name: 'stdio', version: '0' }, {
    capabilities: Object.fromEntries(offered.map(([name]) => [name, {}])),
    instructions: client.getInstructions(),
  })
  server.fallbackRequestHandler = ({ method, params }, { mcpReq: { signal, notify } }) => {
    const progressToken = params?._meta?.progressToken
    const onprogress = (progress: Progress) =>
      void notify({ method: 'notifications/progress', params: { ...progress, progressToken } }).catch(
        () => {},
      )
    const options = { signal, timeout: noTimeout, ...(progressToken !== undefined && { onprogress }) }
    return client.request({ method, params }, z.looseObject({}), options)
  }
  const transport = new NodeStreamableHTTPServerTransport({ sessionIdGenerator: undefined })
  response.once('close', () => void server.close())
  await server.connect(transport)
  await transport.handleRequest(request, response)
}
