import { identitiesOf, keyOf, routeKeyOf, type World } from '@toolplane/model'
import type { Asker } from './route-access.ts'

export const openGateways = (world: World): string[] =>
  world.objects
    .all('ToolGateway')
    .map(keyOf)
    .filter((key) => world.gateway(key).served?.access.auth.mode === 'none')

/** The routes on which a subject may have something, found without going through the rest. */
export function routesLeadingTo(
  world: World,
  { subject, groups }: Asker,
  open = openGateways(world),
): Set<string> {
  const { objects } = world
  const leads = [
    ...[...identitiesOf(objects, subject, groups)].flatMap((one) => [...objects.naming('ToolGrant', one)]),
    ...open.flatMap((gateway) => [...objects.routesOfGateway(gateway)]),
  ]
  return new Set(leads.flatMap((lead) => routeKeyOf(lead) ?? []))
}
