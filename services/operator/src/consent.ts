import {
  clusterLocalHosts,
  fields,
  gatewayNamespace,
  gatewayPolicySpec,
  hostListed,
  hostOf,
  keyOf,
  type Refusal,
} from '@toolplane/model'
import { anyNamespace, namespacesReached } from '@toolplane/model/routing/cluster-names'
import { consentAnnotation } from './annotations.ts'
import type { Cluster, Watched } from './cluster.ts'
import { namesOf, type RouteSpec, targetOf } from './ownership.ts'

const reason = 'ConsentMissing'

const consents = (object: Watched | undefined, namespace: string): boolean =>
  (object?.metadata.annotations?.[consentAnnotation] ?? '')
    .split(',')
    .some((entry) => ['*', namespace].includes(entry.trim()))

const agrees = (cluster: Cluster, namespace: string, own: string): boolean =>
  namespace === own || consents(cluster.get('Namespace', namespace), own)

const notAgreed = (namespace: string, own: string, subject: string): Refusal => ({
  reason,
  message: `the upstream is in namespace ${namespace}, which has not agreed; add ${own} to the comma-separated annotation ${consentAnnotation} of ${subject}`,
})

/** Nothing for a route that names no gateway, since the route service picks that. */
function allowedUpstreamsOf(cluster: Cluster, route: Watched<RouteSpec>): string[] {
  const reference = route.spec?.toolGatewayRef
  if (!reference) return []
  const policy = cluster.get('GatewayPolicy', keyOf(targetOf(route, reference)))
  return gatewayPolicySpec.shape.allowedUpstreams.safeParse(policy?.spec?.allowedUpstreams).data ?? []
}

function urlRefusal(cluster: Cluster, route: Watched<RouteSpec>, url: string, agreed?: string) {
  // The route service withdraws it, with a more useful cause.
  if (!fields.httpUrl.safeParse(url).success) return undefined
  const own = namesOf(route).namespace
  const reference = route.spec?.toolGatewayRef
  const namespace = reference ? targetOf(route, reference).namespace : gatewayNamespace
  const host = hostOf(url)
  // TLS is no fence, since a RoutePolicy may bring the CA of the Service that it is after.
  const reached = namespacesReached(url.replace('https:', 'http:'), {
    namespace,
    allowedUpstreams: allowedUpstreamsOf(cluster, route),
  })
  if (reached.includes(anyNamespace) && own !== namespace) {
    return {
      reason,
      message: `${host} could be in any namespace; use its Service's name, or name a gateway whose GatewayPolicy lists the address in allowedUpstreams`,
    }
  }
  // Any other name is an outside host's, until the cluster has such a namespace.
  const isNamespace = (name: string) => hostListed(clusterLocalHosts, host) || cluster.get('Namespace', name)
  const unwilling = reached.find(
    (name) => name !== anyNamespace && name !== agreed && isNamespace(name) && !agrees(cluster, name, own),
  )
  return unwilling ? notAgreed(unwilling, own, 'that Namespace') : undefined
}

/** Why a route may not publish its upstream, if that lies in a namespace which has not agreed. */
export function missingConsent(cluster: Cluster, route: Watched<RouteSpec>): Refusal | undefined {
  const own = namesOf(route).namespace
  const { toolServerRef, external } = route.spec?.upstream ?? {}
  const target = toolServerRef && targetOf(route, toolServerRef)
  const server = target && cluster.get('ToolServer', keyOf(target))
  if (target && !agrees(cluster, target.namespace, own) && !consents(server, own))
    return notAgreed(target.namespace, own, `that Namespace, or of ToolServer ${keyOf(target)}`)
  const url = external?.url ?? server?.status?.url
  return url ? urlRefusal(cluster, route, url, target?.namespace) : undefined
}
