import { sortBy } from 'es-toolkit'
import stringify from 'safe-stable-stringify'
import { gatewayNamespace } from '../resources/names.ts'
import { describeRef, type Stored } from '../resources/stored.ts'
import { defaultServerId } from '../routing/paths.ts'
import type { OnGateway } from '../routing/references.ts'
import type { Draft } from './draft.ts'
import type { Write } from './write.ts'

export function oldestDefaultGateway(draft: Draft): string | undefined {
  const gateways = [...draft.world.objects.all('ToolGateway'), ...draft.changed('ToolGateway')].flatMap(
    (ref) => (ref.namespace === gatewayNamespace && draft.find(ref)) || [],
  )
  return sortBy(gateways, [(gateway) => gateway.source?.createdAt ?? gateway.createdAt, 'name'])[0]?.name
}

function wantedServerId(draft: Draft, route: Stored<'ToolRoute'>): string {
  const policy = draft.find({ kind: 'RoutePolicy', namespace: route.namespace, name: route.name })
  return (policy?.withdrawn ? route.claim?.serverId : policy?.spec?.serverId) ?? defaultServerId(route)
}

/** Records each touched route's server id, and its or a Toolset's default gateway, which they then keep. */
export function settleClaims(draft: Draft, { edits }: Write): void {
  const stated = new Map(
    edits.flatMap(({ ref, statedClaim }) => (statedClaim ? [[describeRef(ref), statedClaim]] : [])),
  )
  const since = draft.world.revision + 1
  const waiting = (kind: OnGateway['kind']) =>
    draft.changed('ToolGateway').length > 0 ? draft.world.objects.referring(kind, 'gateway', '') : []
  const touched = [
    ...draft.changed('ToolRoute'),
    ...draft.changed('RoutePolicy').map((policy) => ({ ...policy, kind: 'ToolRoute' as const })),
    ...waiting('ToolRoute'),
    ...draft.changed('Toolset'),
    ...waiting('Toolset'),
  ]
  const oldest = touched.length > 0 ? oldestDefaultGateway(draft) : undefined
  for (const ref of touched) {
    const object = draft.find<OnGateway['kind']>(ref)
    if (!object) continue
    const serverId = object.kind === 'ToolRoute' ? wantedServerId(draft, object) : undefined
    const given = object.claim ?? { serverId, since, ...stated.get(describeRef(object)) }
    const claim = {
      ...(given.serverId === serverId ? given : { serverId, since }),
      defaultGateway: object.spec?.toolGatewayRef ? undefined : (given.defaultGateway ?? oldest),
    }
    if (stringify(claim) !== stringify(object.claim)) draft.set(object, { ...object, claim })
  }
}
