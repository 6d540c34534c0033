import type { ClusterStatus } from '@toolplane/events/status'
import { clusterNameOf, controllerName, type KubeObject, type WantedStatus } from '@toolplane/kube'

/** As much of an object as its status depends on. */
export interface Tracked extends KubeObject<{ controller?: unknown }> {
  /** Whether its conditions were last written by a status writer. */
  writtenByUs: boolean
}

export interface Wish extends WantedStatus {
  /** It is likely to be overtaken in a moment, so it is worth writing only if it lasts. */
  passing?: boolean
}

const pendingReasons = ['TuplesPending', 'GatewayPending', 'ToolsetPending']
// What a restart looks like, of a gateway, the syncer or the route service.
const passingReasons = [...pendingReasons, 'GatewayUnavailable', 'ToolsetServerUnavailable']

export function track({ metadata, spec, status }: KubeObject): Tracked {
  const {
    name,
    namespace,
    uid,
    resourceVersion,
    generation,
    creationTimestamp,
    managedFields = [],
  } = metadata
  return {
    metadata: { name, namespace, uid, resourceVersion, generation, creationTimestamp },
    spec: { controller: spec?.controller },
    status,
    writtenByUs: managedFields.some(
      ({ manager, fieldsV1 }) =>
        manager === clusterNameOf('status-writer') && fieldsV1?.['f:status']?.['f:conditions'],
    ),
  }
}

/** An object that has left Toolplane loses what Toolplane said of it, unless its new controller has spoken since. */
export const wishForReleased = ({ writtenByUs, status }: Tracked): Wish | undefined =>
  writtenByUs && status?.conditions?.some(({ type }) => type === 'Accepted') ? { conditions: [] } : undefined

export function wishForClass(object: Tracked): Wish | undefined {
  if (object.spec?.controller !== controllerName) return wishForReleased(object)
  const finding = {
    status: 'True',
    reason: 'Accepted',
    message: 'Toolplane serves the gateways of this class',
  }
  return { conditions: ['Accepted', 'Ready'].map((type) => ({ type, ...finding })) }
}

/** Clearing a URL revokes nothing, and marks every Agent that uses it unready, so one that is still right stays. */
function standingUrl({ metadata, status }: Tracked, expectedUrl?: string): string | undefined {
  const accepted = status?.conditions?.find(({ type }) => type === 'Accepted')
  // A gateway with an address of its own tells it only while it runs.
  const sameSpec = accepted?.status === 'True' && accepted.observedGeneration === metadata.generation
  return expectedUrl && (sameSpec || status?.url === expectedUrl) ? status?.url : undefined
}

/** Nothing while the status is about another version, or an earlier object of the same name. */
export function wishFor(object: Tracked, status: ClusterStatus): Wish | undefined {
  const { metadata } = object
  if (status.uid !== metadata.uid || status.generation !== metadata.generation) return undefined
  const { conditions, url, expectedUrl } = status
  const unready = conditions.find(({ type, status }) => type === 'Ready' && status !== 'True')
  return {
    conditions,
    url: url ?? standingUrl(object, expectedUrl),
    failure: unready && !pendingReasons.includes(unready.reason) ? unready : undefined,
    passing: unready && passingReasons.includes(unready.reason),
  }
}
