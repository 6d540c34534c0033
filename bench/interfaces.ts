import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import type { Section } from './section.ts'
import { signedFor, toolCall } from './support/check-requests.ts'
import { command } from './support/service-process.ts'
import { median, p99Note, sample } from './support/timing.ts'

const run = promisify(execFile)

/** The endpoints and commands that no other section times, and a whole call through the proxy. */
export const interfaces: Section = {
  name: 'interfaces',
  async run({ installation, workload, report }) {
    const { apiUrl, adminToken, environment, token, upstream } = await installation()
    const route = workload.keyOf(0)
    const [namespace = '', name = ''] = route.split('/')
    async function send(url: string, request: RequestInit): Promise<Response> {
      const response = await fetch(url, request)
      const body = await response.text()
      if (!response.ok) throw new Error(`${url} answered ${response.status}: ${body}`)
      return response
    }

    for (const path of [
      `/v1/namespaces/${namespace}/toolroutes/${name}`,
      '/v1/toolroutes',
      '/v1/toolroutes?limit=1000',
      '/v1/toolgrants?limit=1000',
    ]) {
      const times = await sample(50, () =>
        send(apiUrl + path, { headers: { authorization: `Bearer ${adminToken}` } }),
      )
      report({ work: `\`GET ${path}\``, unit: 'ms', value: median(times), note: p99Note(times) })
    }

    const env = { TOOLPLANE_API: apiUrl, TOOLPLANE_TOKEN: adminToken }
    const timeNode = async (...args: string[]) =>
      median(await sample(11, () => run(process.execPath, args, { env, maxBuffer: Infinity })))
    const against = { name: 'Node doing nothing', value: await timeNode('-e', '') }
    for (const args of [['--version'], ['get', 'route', name, '-n', namespace], ['get', 'routes', '-A']]) {
      report({
        work: `\`toolplane ${args.join(' ')}\``,
        unit: 'ms',
        value: await timeNode(command, ...args),
        against,
      })
    }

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
