import { gatewayNamespace } from '../resources/names.ts'
import { type Declared, keyOf, type Stored } from '../resources/stored.ts'
import { defaultServerId } from './paths.ts'

const target = (from: { namespace: string }, reference: { name: string; namespace?: string }) => ({
  namespace: reference.namespace || from.namespace,
  name: reference.name,
})

export const serverIdOf = (route: Stored<'ToolRoute'>): string =>
  route.claim?.serverId ?? defaultServerId(route)

/** What a gateway serves. */
export type OnGateway = Stored<'ToolRoute' | 'Toolset'>

export function gatewayKeyOf(object: OnGateway): string | undefined {
  const reference = object.spec?.toolGatewayRef
  if (reference) return keyOf(target(object, reference))
  const name = object.claim?.defaultGateway
  return name && keyOf({ namespace: gatewayNamespace, name })
}

export function serverKeyOf(route: Declared<'ToolRoute'>): string | undefined {
  const reference = route.spec?.upstream.toolServerRef
  return reference && keyOf(target(route, reference))
}
