import { type ClusterTerm, startClusterService } from '@toolplane/kube'
import { isKind, type Kind, splitKey } from '@toolplane/model'
import { defineService, type RunningService } from '@toolplane/service-kit'
import { Cluster, type WatchedKind } from './cluster.ts'
import { runGateways } from './gateways/run-gateways.ts'
import { type OperatorSettings, operatorSettings } from './settings.ts'
import { startSync } from './sync.ts'

/** The kinds whose verdicts rest on objects of another. */
const dependents: Partial<Record<WatchedKind, Kind[]>> = {
  ToolGatewayClass: ['ToolGateway', 'ToolRoute', 'Toolset'],
  ToolGateway: ['ToolRoute', 'Toolset'],
  ToolServer: ['ToolRoute'],
  Namespace: ['ToolRoute'],
  GatewayPolicy: ['ToolRoute'],
  Deployment: ['ToolGateway'],
  Service: ['ToolGateway'],
}

const shapesGateways: WatchedKind[] = ['ToolGateway', 'GatewayPolicy', 'Deployment', 'Service']

function operate(term: ClusterTerm, settings: OperatorSettings): RunningService {
  const cluster = new Cluster(term, settings.TOOLPLANE_GATEWAY_NAMESPACES, (change) => {
    if (!change || change.kind === 'ToolGatewayClass') gateways.checkAll()
    if (!change) return sync.restate()
    const { kind, key } = change
    if (isKind(kind)) sync.judgeAgain({ kind, ...splitKey(key) })
    sync.judgeAgain(dependents[kind] ?? [])
    if (shapesGateways.includes(kind)) gateways.check(key)
  })
  const sync = startSync(term, settings, cluster)
  const gateways = runGateways(term, settings, cluster)
  return {
    unready: () => cluster.problem() ?? sync.problem(),
    stop: async () => void (await Promise.all([cluster.stop(), sync.stop(), gateways.stop()])),
  }
}

/** Applies a cluster's objects to the route service, and runs its gateways. */
export const operator = defineService('operator', operatorSettings, async (settings, { log }) =>
  startClusterService('operator', settings, log, (term) => operate(term, settings)),
)
