import { setTimeout as sleep } from 'node:timers/promises'
import type { Installation } from './installation.ts'
import { timed } from './timing.ts'

/** How long some work took, the route service's CPU time, and the longest that another caller's request waited. */
export async function withStalls({ client, services }: Installation, work: () => Promise<unknown>) {
  const cpu = async () => (await services['route-service'].metric('process_cpu_seconds_total')) * 1000
  const cpuBefore = await cpu()
  let working = true
  const took = timed(work).finally(() => {
    working = false
  })
  let stall = 0
  async function ask(): Promise<void> {
    for (; working; await sleep(10)) {
      const waited = await timed(() => client.get('ToolGateway', 'default', { namespace: 'tool-gateway' }))
      stall = Math.max(stall, waited)
    }
  }
  const [ms] = await Promise.all([took, ask()])
  const cpuMs = (await cpu()) - cpuBefore
  return { ms, note: `${Math.round(cpuMs)} ms of CPU; others waited at most ${Math.round(stall)} ms` }
}
