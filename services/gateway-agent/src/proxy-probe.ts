import { markerPath, synchronizedGauge } from '@toolplane/proxy-config'
import { type Address, formatAddress } from '@toolplane/service-kit'
import { Agent } from 'undici'

const timeoutMs = 3000
const loopbackFor: Record<string, string> = { '0.0.0.0': '127.0.0.1', '::': '::1' }
const refusedLine = new RegExp(`^${synchronizedGauge}(\\{.*\\})? 0$`, 'm')
const versionLine = /^agentgateway_build_info\{tag="v?(\d+\.\d+\.\d+)/m

/** Asks the proxy beside this agent what it serves. */
export function proxyProbe(markerPort: number, stats: Address) {
  const agent = new Agent({ connectTimeout: timeoutMs, headersTimeout: timeoutMs, bodyTimeout: timeoutMs })

  async function get({ host, port }: Address, path: string): Promise<string | undefined> {
    try {
      const origin = `http://${formatAddress({ host: loopbackFor[host] ?? host, port })}`
      return await (await agent.request({ origin, path, method: 'GET' })).body.text()
    } catch {
      return undefined
    }
  }

  return {
    /** Nothing while the proxy is down. */
    marker: () => get({ host: '127.0.0.1', port: markerPort }, markerPath),
    metrics: () => get(stats, '/metrics'),
    metricsPortOpen: async () => (await get(stats, '/')) !== undefined,
    /** Nothing for a build from source, which names none. */
    version: async () => versionLine.exec((await get(stats, '/metrics')) ?? '')?.[1],
    refusedLastFile: async () => refusedLine.test((await get(stats, '/metrics')) ?? ''),
    close: () => agent.destroy(),
  }
}

export type ProxyProbe = ReturnType<typeof proxyProbe>
