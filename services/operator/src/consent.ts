import { fields, gatewayNamespace, hostOf, keyOf, type Refusal, serviceNamespaceOf } from '@toolplane/model'
import { consentAnnotation } from './annotations.ts'
import type { Cluster, Watched } from './cluster.ts'
import { namesOf, type RouteSpec, targetOf } from './ownership.ts'

const consents = (object: Watched | undefined, namespace: string): boolean =>
  (object?.metadata.annotations?.[consentAnnotation] ?? '')
    .split(',')
    .some((entry) => ['*', namespace].includes(entry.trim()))

/** The namespace that a URL reaches from a gateway's pod, whose resolver completes short names. */
function namespaceReached(cluster: Cluster, url: string, podNamespace: string): string | undefined {
  // The route service withdraws it, with a more useful cause.
  if (!fields.httpUrl.safeParse(url).success) return undefined
  const spelledOut = serviceNamespaceOf(url)
  if (spelledOut) return spelledOut
  const host = hostOf(url)
  const labels = host.split('.')
  const isShort =
    !new URL(url).hostname.endsWith('.') && labels.length <= 3 && !/^[\d.]+$|:|^localhost$/.test(host)
  if (isShort && labels.length === 1) return podNamespace
  // A pod's own name, or a Service's under another cluster domain, or `service.namespace`.
  const namespace = /\.([^.]+)\.(?:svc|pod)(?:\.|$)/.exec(host)?.[1] ?? (isShort ? labels.at(-1) : undefined)
  return namespace && cluster.get('Namespace', namespace) ? namespace : undefined
}

/** Why a route may not publish its upstream, if that lies in a namespace which has not agreed. */
export function missingConsent(cluster: Cluster, route: Watched<RouteSpec>): Refusal | undefined {
  const own = namesOf(route).namespace
  const { toolGatewayRef, upstream: { toolServerRef, external } = {} } = route.spec ?? {}
  const refusal = (namespace: string, subject: string) => ({
    reason: 'ConsentMissing',
    message: `the upstream is in namespace ${namespace}, which has not agreed; add ${own} to the comma-separated annotation ${consentAnnotation} of ${subject}`,
  })
  const agrees = (namespace: string) =>
    namespace === own || consents(cluster.get('Namespace', namespace), own)

  const target = toolServerRef && targetOf(route, toolServerRef)
  const server = target && cluster.get('ToolServer', keyOf(target))
  if (target && !agrees(target.namespace) && !consents(server, own)) {
    return refusal(target.namespace, `that Namespace, or of ToolServer ${keyOf(target)}`)
  }
  const url = external?.url ?? server?.status?.url
  const podNamespace = toolGatewayRef ? targetOf(route, toolGatewayRef).namespace : gatewayNamespace
  const reached = url && namespaceReached(cluster, url, podNamespace)
  return reached && reached !== target?.namespace && !agrees(reached)
    ? refusal(reached, 'that Namespace')
    : undefined
}
