import { type GatewayReport, gatewayReportChannel, reportEveryMs, rollCallChannel } from '@toolplane/events'
import { KubeClient } from '@toolplane/kube'
import { type RunningService, replicaName, startWorker } from '@toolplane/service-kit'
import { followWorld, type Leading } from '@toolplane/store'
import { ClusterObjects } from './cluster-objects.ts'
import { reconcile, type Wanted, wantedFor } from './reconcile.ts'
import type { GatewayApiTarget } from './settings.ts'
import { pendingReason } from './verdict.ts'

// A report must fit in one NATS message.
const mostUnaccepted = 500

type Findings = Pick<GatewayReport, 'serving' | 'problem' | 'unaccepted' | 'toolsets'>

export const openCluster = (kubeconfig?: string) => new KubeClient(kubeconfig, 'toolplane-config-publisher')

/** Keeps one gateway's routes as objects for agentgateway's controller, and reports as that gateway's replica. */
export function publishObjects(
  leading: Leading,
  client: KubeClient,
  target: GatewayApiTarget,
): RunningService {
  const { bus, log } = leading
  const { toolGateway: gateway, url } = target
  const replica = replicaName()
  let rendered: { digest: string; wanted: Wanted } | undefined
  let confirmed = new Set<string>()
  let findings: Findings = {}
  let reporting = false

  const follower = followWorld(leading, (_, effect, reloaded) => {
    if (reloaded) findings = {}
    if (!reloaded && !effect.gateways.has(gateway)) return
    report()
    worker.wake()
  })
  const { world } = follower
  const cluster = new ClusterObjects(client, target, leading, () => worker.wake())

  function report(stopping = false): void {
    const inMode = !stopping && !!world.gateway(gateway).served?.access.routingMode
    if (inMode || reporting)
      bus.publish(gatewayReportChannel(gateway), { gateway, replica, url, ...findings, leaving: !inMode })
    reporting = inMode
  }

  async function examine(): Promise<Findings> {
    const blind = cluster.problem()
    if (blind) return { problem: blind }
    const { revision } = world
    const revisionId = follower.idOf(revision)
    const { table, digest } = world.routeTable(gateway)
    if (rendered?.digest !== digest) rendered = { digest, wanted: wantedFor(table, target) }
    const { problem, unaccepted, toolsets } = await reconcile(cluster, rendered.wanted, target.gateway)
    if (problem) return { problem }
    // A new route holds back the route table until the controller has answered. One that it refuses does not.
    const told = [...unaccepted].filter(
      ([print, { reason }]) => reason !== pendingReason || confirmed.has(print),
    )
    if (told.length > mostUnaccepted)
      return { problem: `${told.length} routes are not accepted: ${told[0]?.[1].message}` }
    const settled = told.length === unaccepted.size
    if (settled) confirmed = new Set(table.routes.map(({ fingerprint }) => fingerprint))
    return {
      serving: settled ? { digest, revision, revisionId } : findings.serving,
      unaccepted: Object.fromEntries(told),
      toolsets,
    }
  }

  const worker = startWorker({ task: 'write Gateway API objects', log, everyMs: 2000 }, async () => {
    if (!follower.loaded()) return
    try {
      findings = await examine()
    } catch (error) {
      findings = { ...findings, problem: `cannot write to the cluster: ${(error as Error).message}` }
      throw error
    } finally {
      report()
    }
  })
  const timer = setInterval(report, reportEveryMs)
  const stopAnswering = bus.subscribe(rollCallChannel, () => void report())

  return {
    unready: cluster.problem,
    async stop() {
      await Promise.all([follower.stop(), worker.stop(), cluster.stop()])
      clearInterval(timer)
      stopAnswering()
      report(true)
    },
  }
}
