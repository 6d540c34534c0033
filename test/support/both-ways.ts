import { routePath } from '@toolplane/model'
import { eventually } from './eventually.ts'
import { named } from './manifests.ts'
import { connectMcp, initialize, postMcp, rpc, toolCall } from './mcp-client.ts'
import type { CallerOptions, Stack } from './stack.ts'
import { startTcpProxy } from './tcp-proxy.ts'

export const ways = ['leased', 'unleased'] as const

/** Adds a gateway replica whose bridge cannot reach NATS, and gives the way to use either replica. */
export async function bothWays(stack: Stack) {
  const nats = stack.keep(await startTcpProxy(stack.endpoints.nats))
  nats.cut()
  const bridge = await stack.addBridge({ NATS_URL: nats.url })
  const replica = await stack.addGatewayReplica({ TOOLPLANE_BRIDGE_ADDRESS: bridge.address })
  await eventually(() => !bridge.running.unready() && stack.services.authzBridge.running.leased())
  await eventually(() => !replica.agent.running.unready())
  // A write waits only for the replicas that have reported.
  await eventually(async () => {
    const { items } = await stack.client.replicas()
    return items.filter(({ part }) => part === 'gateway').length === 2
  })
  const gateways = { leased: stack.endpoints.gateway, unleased: replica.url }

  /** Each method gives `allowed`, or the reason for a refusal, be it of the session or of the request. */
  return (way: (typeof ways)[number], route: string, subject?: string, options: CallerOptions = {}) => {
    const url = gateways[way] + routePath(named(route))
    async function post(body) {
      const token = options.token ?? (subject && (await stack.token(subject, options)))
      const opened = await postMcp(url, initialize, { token, headers: options.headers })
      if (!body || opened.status !== 200) return opened
      const session = opened.headers.get('mcp-session-id')
      const headers = { ...options.headers, ...(session && { 'mcp-session-id': session }) }
      return postMcp(url, body, { token, headers })
    }
    function outcome({ status, message, text }) {
      if (status === 200) return 'allowed'
      if (status === 403) return message.error.data.reason
      if (message?.error?.message.startsWith('Unknown tool: ')) return 'tool_filtered'
      throw new Error(`answered ${status}: ${text}`)
    }
    return {
      /** The official client. */
      client: async () => {
        const client = await connectMcp(url, { token: await stack.token(subject, options) })
        return stack.keep(Object.assign(client, { stop: () => client.close() }))
      },
      post,
      connect: async () => outcome(await post(undefined)),
      call: async (tool: string) => outcome(await post(toolCall(tool))),
      /** A method that is not about tools. */
      prompts: async () => outcome(await post(rpc('prompts/get', { name: 'greet' }))),
      /** The names, or the reason. */
      async list() {
        const answer = await post(rpc('tools/list'))
        return answer.status === 200 ? answer.message.result.tools.map(({ name }) => name) : outcome(answer)
      },
    }
  }
}

export type Through = Awaited<ReturnType<typeof bothWays>>

/** Without a lease only catalogued tools can be called. */
export const untilCatalogued = (stack: Stack, serverId: string) =>
  eventually(async () => {
    const { tuples } = await stack.fga.post('read', {
      tuple_key: { user: `mcp:${serverId}`, relation: 'exposed_by', object: 'tool:' },
    })
    return tuples.length > 0
  })
