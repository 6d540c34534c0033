import type { Section } from './section.ts'
import { signedFor, toolCall } from './support/check-requests.ts'
import { send } from './support/send.ts'
import { median, p99Note, sample } from './support/timing.ts'

/** A whole call through the proxy. */
export const calls: Section = {
  name: 'calls',
  async run({ installation, workload, report }) {
    const { environment, token, upstream } = await installation()
    const route = workload.keyOf(0)
    const headers: Record<string, string> = {
      authorization: `Bearer ${await token('user-0')}`,
      accept: 'application/json, text/event-stream',
      'content-type': 'application/json',
      ...signedFor(environment.CAIPE_AGENT_CONTEXT_HMAC_SECRET, 'agent-0'),
    }
    const post = (url: string, message: object) =>
      send(url, { method: 'POST', headers, body: JSON.stringify(message) })
    const gateway = `${environment.TOOLPLANE_GATEWAY_URL}/${route}/mcp`
    const params = {
      protocolVersion: '2025-11-25',
      capabilities: {},
      clientInfo: { name: 'bench', version: '1' },
    }
    const opened = await post(gateway, { jsonrpc: '2.0', id: 0, method: 'initialize', params })
    headers['mcp-session-id'] = String(opened.headers.get('mcp-session-id'))
    for (const [size, count, note] of [
      ['small', 1000, ''],
      ['1 MiB', 50, 'x'.repeat(2 ** 20)],
    ] as const) {
      const message = { ...toolCall('get_0'), params: { name: 'get_0', arguments: { note } } }
      const direct = {
        name: 'the upstream alone',
        value: median(await sample(count, () => post(upstream.url, message))),
      }
      const times = await sample(count, () => post(gateway, message))
      report({
        work: `A ${size} call through the proxy`,
        unit: 'ms',
        value: median(times),
        against: direct,
        note: p99Note(times),
      })
    }
  },
}
