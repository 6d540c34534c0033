import { gatewayNamespace } from '../resources/kind-names.ts'
import { type Declared, keyOf, type Stored } from '../resources/stored.ts'
import { hostOf } from './hosts.ts'
import { defaultServerId } from './paths.ts'

const target = (from: { namespace: string }, reference: { name: string; namespace?: string }) => ({
  namespace: reference.namespace || from.namespace,
  name: reference.name,
})

export const serverIdOf = (route: Stored<'ToolRoute'>): string =>
  route.claim?.serverId ?? defaultServerId(route)

export function gatewayKeyOf(route: Stored<'ToolRoute'>): string | undefined {
  const reference = route.spec?.toolGatewayRef
  if (reference) return keyOf(target(route, reference))
  const name = route.claim?.defaultGateway
  return name && keyOf({ namespace: gatewayNamespace, name })
}

export function serverKeyOf(route: Declared<'ToolRoute'>): string | undefined {
  const reference = route.spec?.upstream.toolServerRef
  return reference && keyOf(target(route, reference))
}

/** The namespace of the Service that a cluster-local URL names. */
export const serviceNamespaceOf = (url: string): string | undefined =>
  /\.([^.]+)\.svc(\.cluster(\.local)?)?$/.exec(hostOf(url))?.[1]

/** The other namespace whose server a route would publish. Doing so takes that namespace's consent. */
export function foreignNamespaceOf(route: Declared<'ToolRoute'>): string | undefined {
  const { toolServerRef, external } = route.spec?.upstream ?? {}
  const namespace = external ? serviceNamespaceOf(external.url) : toolServerRef?.namespace
  return namespace && namespace !== route.namespace ? namespace : undefined
}
