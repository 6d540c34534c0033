import type { StatedClaim } from '@toolplane/model'
import { gatewayNamespace, idsClaimed, keyOf, type Stored, serverIdOf } from '@toolplane/model'
import { sortBy } from 'es-toolkit'

/** What the order of creation has settled among these objects, and one apply of them all could settle otherwise. */
export function statedClaims(objects: Stored[]): Map<Stored, StatedClaim> {
  const gateways = objects.filter((one) => one.kind === 'ToolGateway' && one.namespace === gatewayNamespace)
  const isOnlyGateway = (name?: string) => gateways.every((gateway) => gateway.name === name)
  const routes = sortBy(
    objects.filter((one) => one.kind === 'ToolRoute'),
    [({ claim }) => claim?.since ?? 0, ({ claim }) => claim?.rank ?? 0, keyOf],
  )
  const nextRanks = new Map<string, number>()
  const stated = new Map<Stored, StatedClaim>()
  const chosenGateway = ({ claim }: Stored) =>
    isOnlyGateway(claim?.defaultGateway) ? undefined : claim?.defaultGateway
  for (const toolset of objects.filter((one) => one.kind === 'Toolset' && chosenGateway(one)))
    stated.set(toolset, { defaultGateway: chosenGateway(toolset) })
  for (const route of routes) {
    const ids = idsClaimed(route, serverIdOf(route))
    const rank = Math.max(...ids.map((id) => nextRanks.get(id) ?? 0))
    for (const id of ids) nextRanks.set(id, rank + 1)
    const defaultGateway = chosenGateway(route)
    if (rank > 0 || defaultGateway) stated.set(route, { rank: rank || undefined, defaultGateway })
  }
  return stated
}
