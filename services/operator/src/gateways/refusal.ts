import { keyOfObject } from '@toolplane/kube'
import type { Refusal } from '@toolplane/model'
import { type Cluster, type Watched, workloadKinds } from '../cluster.ts'
import { namesOf } from '../ownership.ts'
import type { OperatorSettings } from '../settings.ts'
import { type GatewaySpec, reservedEnvNames } from './pod.ts'
import { ownerUidOf } from './workloads.ts'

export const unlistedNamespace = (settings: OperatorSettings, namespace: string): Refusal | undefined =>
  settings.TOOLPLANE_GATEWAY_NAMESPACES.includes(namespace)
    ? undefined
    : {
        reason: 'NamespaceNotListed',
        message: `the operator's TOOLPLANE_GATEWAY_NAMESPACES does not list ${namespace}`,
      }

const unfitName = (name: string): Refusal | undefined =>
  /^[a-z][-a-z0-9]{0,62}$/.test(name)
    ? undefined
    : {
        reason: 'Invalid',
        message: 'the name must suit a Service: a letter first, no dots, at most 63 characters',
      }

function forbiddenEnv(secret: string, { env = [], envFrom = [] }: GatewaySpec = {}): Refusal | undefined {
  const reason = 'EnvNotAllowed'
  const reserved = env.find(({ name }) => reservedEnvNames.includes(name))
  if (reserved) return { reason, message: `Toolplane sets ${reserved.name} itself; remove it from env` }
  const sources = [
    ...env.map((entry) => entry.valueFrom?.secretKeyRef),
    ...envFrom.map((entry) => entry.secretRef),
  ]
  return sources.some((source) => source?.name === secret)
    ? { reason, message: `Secret ${secret} is Toolplane's; env and envFrom must not refer to it` }
    : undefined
}

function takenName(cluster: Cluster, key: string): Refusal | undefined {
  const kind = workloadKinds.find((kind) => {
    const live = cluster.get(kind, key)
    return live && !ownerUidOf(live)
  })
  return (
    kind && {
      reason: 'NameTaken',
      message: `${kind} ${key} is not Toolplane's; waiting for it to be deleted`,
    }
  )
}

/** Why a gateway of our class cannot be run. */
export const gatewayRefusal = (
  cluster: Cluster,
  settings: OperatorSettings,
  gateway: Watched<GatewaySpec>,
): Refusal | undefined =>
  unlistedNamespace(settings, namesOf(gateway).namespace) ??
  unfitName(gateway.metadata.name) ??
  forbiddenEnv(settings.TOOLPLANE_GATEWAY_SECRET, gateway.spec) ??
  takenName(cluster, keyOfObject(gateway))
