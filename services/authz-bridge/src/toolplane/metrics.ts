import { Counter, Gauge, type Registry } from 'prom-client'
import type { CacheCounts } from './answer-cache.ts'

/** What only this profile has to report. The cache adds to plain numbers, which a scrape collects. */
export function profileMetrics(metrics: Registry, leased: () => boolean) {
  const registers = [metrics]
  const cache: CacheCounts = { hit: 0, shared: 0, miss: 0 }
  new Counter({
    name: 'toolplane_bridge_cache_checks_total',
    help: 'Checks answered from the cache (hit), by an equal one in flight (shared), or by OpenFGA (miss).',
    labelNames: ['result'],
    registers,
    collect() {
      this.reset()
      for (const [result, count] of Object.entries(cache)) this.inc({ result }, count)
    },
  })
  new Gauge({
    name: 'toolplane_bridge_leased',
    help: '1 while the bridge holds a lease.',
    registers,
    collect() {
      this.set(Number(leased()))
    },
  })
  const listRefusals = new Counter({
    name: 'toolplane_bridge_list_refusals_total',
    help: 'Lists that were withheld after their request had been allowed.',
    labelNames: ['reason'],
    registers,
  })
  return { cache, listRefusals }
}
