import {
  type ClusterTerm,
  hasStatus,
  keyOfObject,
  pathOf,
  recordWarning,
  resourceTypes,
  WorkQueue,
} from '@toolplane/kube'
import { gatewayPolicySpec, secretsOf, shortHash } from '@toolplane/model'
import { type Cluster, type Watched, type WorkloadKind, workloadKinds } from '../cluster.ts'
import { ownsGateway } from '../ownership.ts'
import type { OperatorSettings } from '../settings.ts'
import { gatewayRefusal } from './refusal.ts'
import { type LiveWorkload, ownerUidOf, workloadOf } from './workloads.ts'

/** Keeps a Deployment and a Service for each gateway of our class, and for no other. */
export function runGateways(term: ClusterTerm, settings: OperatorSettings, cluster: Cluster) {
  const { client } = term
  // Defaults and webhooks make the stored object differ from the one sent, so it is compared with what came back.
  const lastWritten = new Map<string, string>()

  async function remove(kind: WorkloadKind, { metadata }: Watched): Promise<void> {
    term.assertLeading()
    await client
      .request('DELETE', pathOf(resourceTypes[kind], metadata), {
        body: { preconditions: { uid: metadata.uid } },
      })
      .catch((error) => hasStatus(error, 404, 409) || Promise.reject(error))
  }

  async function ensure(kind: WorkloadKind, gateway: Watched): Promise<void> {
    const key = keyOfObject(gateway)
    const policy = gatewayPolicySpec.safeParse(cluster.get('GatewayPolicy', key)?.spec).data
    const wantedOver = (live?: LiveWorkload) => workloadOf(kind, settings, gateway, secretsOf(policy), live)
    const stateOf = (live: LiveWorkload) => {
      const { uid, labels, annotations } = live.metadata
      return shortHash(JSON.stringify([wantedOver(live), uid, labels, annotations, live.spec]))
    }
    const live: LiveWorkload | undefined = cluster.get(kind, key)
    if (live && (live.metadata.deletionTimestamp || lastWritten.get(`${kind} ${key}`) === stateOf(live)))
      return

    term.assertLeading()
    const { metadata, spec } = wantedOver(live)
    // Creating fails if the name is taken, and replacing names the version that was read, so neither can adopt.
    const path = pathOf(resourceTypes[kind], { namespace: metadata.namespace, name: live?.metadata.name })
    const body = { metadata: { ...live?.metadata, ...metadata }, spec }
    const written = await client.request<LiveWorkload>(live ? 'PUT' : 'POST', path, { body })
    lastWritten.set(`${kind} ${key}`, stateOf(written))
  }

  const queue = new WorkQueue(term.log, async (key) => {
    if (!cluster.known) return queue.addAfter(key, 1000)
    const found = cluster.get('ToolGateway', key)
    const gateway =
      found && !found.metadata.deletionTimestamp && ownsGateway(cluster, found) ? found : undefined
    for (const kind of workloadKinds) {
      const live = cluster.get(kind, key)
      const owner = live && ownerUidOf(live)
      if (!gateway) lastWritten.delete(`${kind} ${key}`)
      if (owner && owner !== gateway?.metadata.uid) {
        if (!live.metadata.deletionTimestamp) await remove(kind, live)
      } else if (gateway && !gatewayRefusal(cluster, settings, gateway)) {
        await ensure(kind, gateway).catch(async (error) => {
          if (!hasStatus(error, 400, 403, 422)) throw error
          const warning = { reason: 'WorkloadRefused', message: error.message }
          await recordWarning(term, resourceTypes.ToolGateway, gateway, warning)
          // An invalid object stays so until the gateway is edited. Rights and quotas change unseen.
          if (error.status === 403) throw error
        })
      }
    }
  })

  return {
    check: (key: string) => queue.add(key),
    checkAll(): void {
      for (const object of [...cluster.all('ToolGateway'), ...cluster.workloads()])
        queue.add(keyOfObject(object))
    },
    stop: () => queue.stop(),
  }
}
