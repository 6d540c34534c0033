import type { Installation } from './installation.ts'

/** Notes how much of the work the bridge answered from its cache. */
export async function withHitRate<Value>({ services }: Installation, work: () => Promise<Value>) {
  const count = (label = '') => services['authz-bridge'].metric(`toolplane_bridge_cache_checks_total${label}`)
  const counts = () => Promise.all([count('{result="hit"}'), count()])
  const [hitsBefore, allBefore] = await counts()
  const value = await work()
  const [hits, all] = await counts()
  const share = (hits - hitsBefore) / (all - allBefore)
  return { value, note: `${(100 * share).toFixed(1)}% of checks from the cache` }
}
