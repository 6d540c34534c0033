import { agenticLayerApi, kinds } from '@toolplane/model'

export interface ResourceType {
  apiVersion: string
  kind: string
  plural: string
}

export const resourceTypes = Object.fromEntries(
  Object.entries({
    ...kinds,
    ToolGatewayClass: { apiVersion: agenticLayerApi, plural: 'toolgatewayclasses' },
    Namespace: { apiVersion: 'v1', plural: 'namespaces' },
    Service: { apiVersion: 'v1', plural: 'services' },
    Event: { apiVersion: 'v1', plural: 'events' },
    Deployment: { apiVersion: 'apps/v1', plural: 'deployments' },
    Lease: { apiVersion: 'coordination.k8s.io/v1', plural: 'leases' },
  }).map(([kind, { apiVersion, plural }]) => [kind, { apiVersion, kind, plural }]),
) as Record<
  keyof typeof kinds | 'ToolGatewayClass' | 'Namespace' | 'Service' | 'Event' | 'Deployment' | 'Lease',
  ResourceType
>

/** What a ToolGatewayClass of Toolplane's has as `spec.controller`. */
export const controllerName = 'toolplane.dev/controller'

export interface KubeCondition {
  type: string
  status: string
  reason: string
  message: string
  observedGeneration?: number
  lastTransitionTime?: string
}

export interface ManagedFields {
  manager?: string
  subresource?: string
  time?: string
  fieldsV1?: Record<string, Record<string, unknown> | undefined>
}

export interface KubeObject<Spec = Record<string, unknown>> {
  metadata: {
    name: string
    namespace?: string
    uid: string
    resourceVersion: string
    generation?: number
    creationTimestamp: string
    deletionTimestamp?: string
    labels?: Record<string, string>
    annotations?: Record<string, string>
    ownerReferences?: { kind: string; name: string; uid: string }[]
    managedFields?: ManagedFields[]
  }
  spec?: Spec
  status?: { url?: string; conditions?: KubeCondition[] }
}

export const keyOfObject = ({ metadata: { namespace, name } }: KubeObject<unknown>): string =>
  namespace ? `${namespace}/${name}` : name

/** Of one object, or with no name of a collection. */
export function pathOf(
  { apiVersion, plural }: ResourceType,
  { namespace, name }: { namespace?: string; name?: string } = {},
): string {
  const segments = [...(namespace ? ['namespaces', namespace] : []), plural, ...(name ? [name] : [])]
  return `/${apiVersion.includes('/') ? 'apis' : 'api'}/${apiVersion}/${segments.map(encodeURIComponent).join('/')}`
}
