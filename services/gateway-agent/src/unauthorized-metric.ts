import { requestsCounter, unauthorizedReasons } from '@toolplane/proxy-config'
import { sum } from 'es-toolkit'
import { Counter, type Registry } from 'prom-client'
import type { ProxyProbe } from './proxy-probe.ts'

const name = 'toolplane_gateway_unauthorized_total'
const unauthorizedLine = new RegExp(`^${requestsCounter}\\{.*\\bstatus="401".*`, 'gm')

/**
 * The proxy refuses a bad token before a bridge hears of it, so only its own metrics count those. They are on loopback,
 * with several series for each route, and so the agent passes on their sum. An upstream's 401 is not counted.
 */
export function exportUnauthorized(metrics: Registry, gateway: string, probe: ProxyProbe): void {
  // Several agents may share a process, and so a registry.
  metrics.removeSingleMetric(name)
  new Counter({
    name,
    help: 'Requests that the proxy or a bridge answered with 401, since the proxy started.',
    labelNames: ['gateway', 'by'],
    registers: [metrics],
    async collect() {
      const text = await probe.metrics()
      this.reset()
      // A zero would pass for a restart, and the next count for a burst.
      if (text === undefined) return
      const lines = text.match(unauthorizedLine) ?? []
      for (const [by, reason] of Object.entries(unauthorizedReasons)) {
        const own = lines.filter((line) => line.includes(`reason="${reason}"`))
        this.inc({ gateway, by }, sum(own.map((line) => Number(line.slice(line.lastIndexOf(' '))))))
      }
    },
  })
}
