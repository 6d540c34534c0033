import type { Explanation } from '@toolplane/api'
import {
  keyOf,
  readToolsetToolName,
  serverIdOf,
  splitKey,
  toolsetToolName,
  type World,
} from '@toolplane/model'

/** The route and tool that a Toolset's name for a tool stands for, if that route is in a namespace that may be read. */
export function findListed(
  world: World,
  name: string,
  mayRead: (namespace: string) => boolean,
): { route: string; tool: string } | undefined {
  const plain = readToolsetToolName(name)
  if (plain) {
    const served = world.servedAs(plain.serverId)
    const claimants = [...world.objects.routesClaiming(plain.serverId)].filter(
      (route) => serverIdOf(route) === plain.serverId,
    )
    const route = (served ? [served.key] : claimants.map(keyOf)).find((key) =>
      mayRead(splitKey(key).namespace),
    )
    return route === undefined ? undefined : { route, tool: plain.tool }
  }
  for (const route of world.objects.all('ToolRoute')) {
    const served = mayRead(route.namespace) && world.route(keyOf(route))?.served
    if (!served) continue
    const { key, config } = served
    const tool = world.catalog(served)?.find((one) => toolsetToolName(config.serverId, one.name) === name)
    if (tool) return { route: key, tool: tool.name }
  }
  return undefined
}

/** Why a Toolset does not hold a route, or nothing if it does. */
function whyLeftOut(world: World, key: string, routeKey: string): string | undefined {
  const resolution = world.toolset(key)
  if (!resolution) return 'it does not exist'
  const { served: toolset, refusal } = resolution
  if (refusal) return `it is not served (${refusal.reason})`
  const route = world.route(routeKey)?.served
  if (!route) return 'the route is not served'
  if (route.gateway.key !== toolset.gateway.key) return 'the route is on another gateway'
  if (!toolset.names(route)) return 'none of its globs matches'
  return toolset.holds(route) ? undefined : "the route takes a header of the caller's"
}

/** Puts the Toolset's own step before those of its route. No grant mends a route that is left out. */
export function throughToolset(
  world: World,
  toolset: string,
  route: string,
  direct: Explanation,
): Explanation {
  const why = whyLeftOut(world, toolset, route)
  const reason = 'not_in_toolset'
  const message = `Toolset ${toolset} ${why ? `does not hold ${route}: ${why}` : `holds ${route}`}`
  const steps = [{ step: 'toolset', passed: !why, reason, message }, ...direct.steps]
  return { ...direct, steps, ...(why && { allowed: false, reason, remedy: undefined }) }
}
