// An agent that calls a tool for a person. It gets only the tools that both of them are granted.
//
//   npm install @modelcontextprotocol/sdk ./toolplane-client-*.tgz
//   export TOOLPLANE_GATEWAY_TOKEN=...           # the person's token
//   export CAIPE_AGENT_CONTEXT_HMAC_SECRET=...   # the same as the bridge's
//   npx tsx agent.ts https://gateway.example.com/mcp research-bot wiki__search_pages '{"query": "leave"}'
//
// Without a tool, it lists those that it may call. If the token's OAuth client is in agentClients, leave the secret unset.
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js'
import { CallToolResultSchema } from '@modelcontextprotocol/sdk/types.js'
import { signingFetch } from '@toolplane/client/agent-context'

async function main(url: string, agentId: string, tool?: string, args = '{}'): Promise<number> {
  const { TOOLPLANE_GATEWAY_TOKEN: token, CAIPE_AGENT_CONTEXT_HMAC_SECRET: secret } = process.env
  const client = new Client({ name: agentId, version: '1.0.0' })
  await client.connect(
    new StreamableHTTPClientTransport(new URL(url), {
      requestInit: { headers: { authorization: `Bearer ${token}` } },
      fetch: secret ? signingFetch({ gateway: url, secret, agentId }) : undefined,
    }),
  )
  try {
    if (!tool) {
      for (const { name } of (await client.listTools()).tools) console.log(name)
      return 0
    }
    const result = CallToolResultSchema.parse(
      await client.callTool({ name: tool, arguments: JSON.parse(args) }),
    )
    for (const block of result.content) if (block.type === 'text') console.log(block.text)
    return result.isError ? 1 : 0
  } catch (refusal) {
    // Give a refusal's text to the model: it says what is missing. A route throws it, and a Toolset returns it.
    console.log((refusal as Error).message)
    return 1
  } finally {
    await client.close()
  }
}

const [url, agentId, ...call] = process.argv.slice(2)
if (!url || !agentId) throw new Error('usage: agent.ts URL AGENT [TOOL [ARGUMENTS]]')
main(url, agentId, ...call).then((code) => {
  process.exitCode = code
})
