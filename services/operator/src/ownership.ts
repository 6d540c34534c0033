import { controllerName } from '@toolplane/kube'
import { clusterGatewayUrl, gatewayNamespace, keyOf } from '@toolplane/model'
import { defaultClassAnnotation } from './annotations.ts'
import type { Cluster, Watched } from './cluster.ts'

/** As loose as the apiserver lets it be. */
export interface Reference {
  name?: string
  namespace?: string
}

export interface RouteSpec {
  toolGatewayRef?: Reference
  upstream?: { toolServerRef?: Reference; external?: { url: string } }
}

export const namesOf = ({ metadata: { namespace = '', name } }: Watched<unknown>) => ({ namespace, name })

export const targetOf = (from: Watched<unknown>, { namespace, name = '' }: Reference) => ({
  namespace: namespace || namesOf(from).namespace,
  name,
})

const isOurClass = (gatewayClass?: Watched) => gatewayClass?.spec?.controller === controllerName

export function ownsGateway(cluster: Cluster, { spec }: Watched): boolean {
  const className = spec?.toolGatewayClassName
  if (className) return isOurClass(cluster.get('ToolGatewayClass', String(className)))
  const defaults = cluster
    .all('ToolGatewayClass')
    .filter(({ metadata }) => metadata.annotations?.[defaultClassAnnotation] === 'true')
  // With another's class as a default too, both would claim it.
  return defaults.length > 0 && defaults.every(isOurClass)
}

/** The gateways that a route or a Toolset may be meant for. */
function candidatesOf(cluster: Cluster, route: Watched<RouteSpec>): Watched[] {
  const reference = route.spec?.toolGatewayRef
  if (reference) return [cluster.get('ToolGateway', keyOf(targetOf(route, reference))) ?? []].flat()
  const defaults = cluster
    .all('ToolGateway')
    .filter(({ metadata }) => metadata.namespace === gatewayNamespace)
  const serving = defaults.find((gateway) =>
    route.status?.url?.startsWith(`${clusterGatewayUrl(namesOf(gateway))}/`),
  )
  return serving ? [serving] : defaults
}

/** A route or Toolset whose gateway does not exist could be anyone's. It is ours if it was, or if no one else is installed. */
export function ownsRoute(cluster: Cluster, route: Watched<RouteSpec>, wasOurs: boolean): boolean {
  const gateways = candidatesOf(cluster, route)
  if (gateways.length > 0) return gateways.some((gateway) => ownsGateway(cluster, gateway))
  const classes = cluster.all('ToolGatewayClass')
  return wasOurs || (classes.length > 0 && classes.every(isOurClass))
}
