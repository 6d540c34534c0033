import { grant, manifest, route } from '../support/manifests.ts'
import type { Cluster } from './cluster.ts'
import { grantNames } from './history.ts'
import type { Random } from './random.ts'

/** Steady routes on which everyone else's access keeps changing. */
export const sharedRoutes = ['steady-0', 'steady-1']
export const rivalPath = '/upstream/rival'

export const steadyRoute = ({ upstream }: Cluster, name: string, spec = {}) =>
  route(name, `${upstream.url}/upstream/${name}`, spec)

/** Another tenant, with a route that cannot be resolved and one that claims a steady route's id. */
export const rivalRoutes = ({ upstream, record }: Cluster) => [
  route('rival/squatter', `${upstream.url}${rivalPath}-${record.writes.length}`),
  manifest('RoutePolicy', 'rival/squatter', { serverId: 'steady-2' }),
  grant('rival/everyone', 'squatter', ['user:*']),
  manifest('ToolRoute', 'rival/unresolved', {
    upstream: { toolServerRef: { name: `missing-${record.writes.length}` } },
  }),
]

/** Changes right beside `steady`, that leave its right to `get_doc` as it is: held by name, or through the team. */
export function neighbourChange(cluster: Cluster, random: Random, steady: string, someone: () => string) {
  const [byName, byTeam] = sharedRoutes
  const name = random.pick(sharedRoutes)
  const tools = random.pick([{}, { tools: ['get_*'] }, { tools: ['get_doc'] }])
  return random.pick([
    () => [grant(grantNames(byName)[0], byName, [steady, someone()])],
    () => [grant(grantNames(byTeam)[0], byTeam, ['team:crew', someone()], { tools: ['get_*'] })],
    () => [grant(grantNames(name)[1], name, [someone()], tools)],
    () => [steadyRoute(cluster, name, { toolFilter: { deny: [random.pick(['get_secret', 'delete_*'])] } })],
    () => rivalRoutes(cluster),
  ])()
}
