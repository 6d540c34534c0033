import type { ClusterObject, ClusterRef } from '@toolplane/api'
import { defaultServerId, gatewayNamespace, keyOf, type Refusal, traitsOf } from '@toolplane/model'
import { omit } from 'es-toolkit'
import type { Cluster, Watched } from './cluster.ts'
import { missingConsent } from './consent.ts'
import { gatewayRefusal, unlistedNamespace } from './gateways/refusal.ts'
import { namesOf, ownsGateway, ownsRoute, type RouteSpec, targetOf } from './ownership.ts'
import type { OperatorSettings } from './settings.ts'

/** With neither, the object is gone or is another implementation's. */
export interface Verdict {
  /** What the route service should hold. */
  store?: ClusterObject
  /** Why it should hold nothing. Storing it even as withdrawn would stop what is not its owner's. */
  refusal?: Refusal
}

// They are for the gateway's pods alone. Their values may be secret, and history keeps all that it is told.
const podFields = ['env', 'envFrom', 'commonMetadata', 'podMetadata']

function serverIdRefusal(settings: OperatorSettings, policy: Watched): Refusal | undefined {
  const names = namesOf(policy)
  const id = policy.spec?.serverId
  if (typeof id !== 'string' || id.startsWith(`${names.namespace}.`) || id === defaultServerId(names))
    return undefined
  if (settings.TOOLPLANE_SERVER_ID_NAMESPACES.includes(names.namespace)) return undefined
  return {
    reason: 'ServerIdNotAllowed',
    message: `serverId must start with "${names.namespace}.", unless the operator's TOOLPLANE_SERVER_ID_NAMESPACES lists this namespace`,
  }
}

/** The Toolset with its gateway's name is at everyone's /mcp, so it counts only where a GatewayPolicy would. */
function frontRefusal(settings: OperatorSettings, toolset: Watched<RouteSpec>): Refusal | undefined {
  const names = namesOf(toolset)
  const reference = toolset.spec?.toolGatewayRef
  const gateway = reference ? targetOf(toolset, reference) : { ...names, namespace: gatewayNamespace }
  return keyOf(gateway) === keyOf(names) ? unlistedNamespace(settings, names.namespace) : undefined
}

export function judge(
  cluster: Cluster,
  settings: OperatorSettings,
  ref: ClusterRef,
  storedUid?: string,
): Verdict {
  const object = cluster.get(ref.kind, keyOf(ref))
  // While another controller's finalizer holds an object, one that gives access is over, and one that restricts binds.
  if (!object || (object.metadata.deletionTimestamp && !traitsOf(ref.kind).restricts)) return {}
  const { metadata, spec, status, fieldManager } = object
  const source = {
    uid: metadata.uid,
    generation: metadata.generation ?? 0,
    createdAt: metadata.creationTimestamp,
  }
  const store = (fields?: Partial<ClusterObject>) => ({
    store: { ...ref, source, fieldManager, specJson: JSON.stringify(spec), ...fields },
  })

  switch (ref.kind) {
    case 'ToolRoute':
      return ownsRoute(cluster, object, storedUid === metadata.uid)
        ? store({ withdrawn: missingConsent(cluster, object) })
        : {}
    case 'Toolset': {
      if (!ownsRoute(cluster, object, storedUid === metadata.uid)) return {}
      const refusal = frontRefusal(settings, object)
      return refusal ? { refusal } : store()
    }
    case 'ToolGateway':
      return ownsGateway(cluster, object)
        ? store({
            specJson: JSON.stringify(omit(spec ?? {}, podFields)),
            withdrawn: gatewayRefusal(cluster, settings, object),
          })
        : {}
    case 'ToolServer':
      return store({ url: status?.url })
    case 'RoutePolicy':
      return store({ withdrawn: serverIdRefusal(settings, object) })
    case 'GatewayPolicy': {
      const refusal = unlistedNamespace(settings, ref.namespace)
      return refusal ? { refusal } : store()
    }
    default:
      return store()
  }
}
