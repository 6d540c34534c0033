import { agenticLayerApi } from '@toolplane/model'
import { omit, pick } from 'es-toolkit'
import type { Watched, WorkloadKind } from '../cluster.ts'
import type { OperatorSettings } from '../settings.ts'
import { type GatewaySpec, type Metadata, podSpecOf } from './pod.ts'

const managedBy = 'app.kubernetes.io/managed-by'
/** Names the labels and annotations that came from the ToolGateway, so that others' can be told from stale ones. */
const statedKeys = 'toolplane.dev/stated-keys'

export type LiveWorkload = Watched<{ replicas?: number; template?: { metadata?: Metadata } }>

/** The uid of the ToolGateway for which the operator made it. Nothing if someone else did. */
export const ownerUidOf = ({ metadata }: Watched<unknown>): string | undefined =>
  metadata.labels?.[managedBy] === 'toolplane'
    ? metadata.ownerReferences?.find(({ kind, name }) => kind === 'ToolGateway' && name === metadata.name)
        ?.uid
    : undefined

function metadataOf(gateway: Watched<GatewaySpec>, ownLabels: object, live?: LiveWorkload) {
  const { name, namespace, uid } = gateway.metadata
  const { labels = {}, annotations = {} } = gateway.spec?.commonMetadata ?? {}
  const stated = live?.metadata.annotations?.[statedKeys]?.split(',') ?? []
  return {
    name,
    namespace,
    labels: { ...omit(live?.metadata.labels ?? {}, stated), ...labels, ...ownLabels },
    annotations: {
      ...omit(live?.metadata.annotations ?? {}, stated),
      ...annotations,
      [statedKeys]: Object.keys({ ...labels, ...annotations }).join(','),
    },
    ownerReferences: [{ apiVersion: agenticLayerApi, kind: 'ToolGateway', name, uid, controller: true }],
  }
}

/** What a gateway's Deployment or Service should be. From `live` it keeps what is others' to set. */
export function workloadOf(
  kind: WorkloadKind,
  settings: OperatorSettings,
  gateway: Watched<GatewaySpec>,
  credentials: string[],
  live?: LiveWorkload,
) {
  const selector = {
    'app.kubernetes.io/name': 'toolplane-gateway',
    'toolplane.dev/gateway': gateway.metadata.name,
  }
  const ownLabels = { ...selector, [managedBy]: 'toolplane' }
  const metadata = metadataOf(gateway, ownLabels, live)
  if (kind === 'Service') {
    const ports = [{ name: 'http', port: 80, targetPort: 'mcp', appProtocol: 'http' }]
    return { metadata, spec: { type: 'ClusterIP', selector, ports } }
  }
  const { commonMetadata, podMetadata } = gateway.spec ?? {}
  const restart = pick(live?.spec?.template?.metadata?.annotations ?? {}, [
    'kubectl.kubernetes.io/restartedAt',
  ])
  const template = {
    metadata: {
      labels: { ...commonMetadata?.labels, ...podMetadata?.labels, ...ownLabels },
      annotations: { ...restart, ...commonMetadata?.annotations, ...podMetadata?.annotations },
    },
    spec: podSpecOf(settings, gateway, credentials),
  }
  const replicas = live?.spec?.replicas ?? settings.TOOLPLANE_GATEWAY_REPLICAS
  return { metadata, spec: { replicas, selector: { matchLabels: selector }, template } }
}
