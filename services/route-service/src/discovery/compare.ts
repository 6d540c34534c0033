import {
  checkManifest,
  clusterGatewayUrl,
  clusterLocalHosts,
  type Edit,
  hostListed,
  hostOf,
  keyOf,
  type World,
} from '@toolplane/model'
import type { DiscoveredTarget } from '@toolplane/model/api/discovery'
import { nameFor, type Placement, routeManifests } from '@toolplane/model/import/route-manifests'
import { type Target, withoutQuery } from '@toolplane/model/import/target'
import { resolveUpstream } from '@toolplane/model/routing/resolve-upstream'

/** A target's objects, checked like any manifest. */
export const editsFor = (target: Target, placement: Placement): Edit[] =>
  routeManifests(target, placement).map((manifest) => {
    const checked = checkManifest(manifest)
    if (!('object' in checked)) throw new Error(`target ${target.id} gives an invalid ${manifest.kind}`)
    return { ref: checked.object, object: checked.object }
  })

/** Why a target can be no one's route. One at a gateway of ours would send each request round in a circle. */
export function problemWith(world: World, { url, problem }: Target): string | undefined {
  if (!url) return problem
  const host = hostOf(url)
  const [service, ...domain] = host.split('.')
  // The chart's gateway runs in the release's namespace, which is not its ToolGateway's.
  const isGatewayPath =
    (domain.length === 0 || hostListed(clusterLocalHosts, host)) && /^\/mcp\/./.test(new URL(url).pathname)
  const own = world.objects
    .all('ToolGateway')
    .some(
      (gateway) =>
        hostOf(clusterGatewayUrl(gateway)) === host ||
        (isGatewayPath && [gateway.name, `${gateway.name}-proxy`].includes(service ?? '')) ||
        url.startsWith(`${world.gateway(keyOf(gateway)).served?.access.publicUrl}/mcp`),
    )
  return own ? "its address is that of one of Toolplane's own gateways" : undefined
}

export function compare(world: World, target: Target, namespace: string): DiscoveredTarget {
  const { id, url } = target
  const found = { id, url, notes: [] }
  const problem = problemWith(world, target)
  if (problem) return { ...found, status: 'unusable', problem }

  const served = world.servedAs(id)
  const holder = served
    ? world.objects.get('ToolRoute', served.key)
    : [...world.objects.routesClaiming(id)][0]
  if (holder) {
    const route = keyOf(holder)
    if (withoutQuery(resolveUpstream(world.objects, holder).served?.url ?? '') === url)
      return { ...found, status: 'existing', route }
    return {
      ...found,
      status: 'conflict',
      route,
      problem: `route ${route} has this id, with another upstream`,
    }
  }
  const route = keyOf({ namespace, name: nameFor(id) })
  const taken = world.objects.get('ToolRoute', route) ?? world.objects.get('RoutePolicy', route)
  if (taken) return { ...found, status: 'conflict', route, problem: `${taken.kind} ${route} exists already` }
  return { ...found, status: 'new', route, notes: target.notes }
}
