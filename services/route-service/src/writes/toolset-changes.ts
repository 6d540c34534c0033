import type { Note, PlanResult } from '@toolplane/api'
import {
  gatewayToolsetPath,
  keyOf,
  limits,
  type ResolvedRoute,
  takesCallerHeader,
  type World,
} from '@toolplane/model'
import type { BothWorlds } from './both-worlds.ts'

/** Whether the reader may know of it. */
interface Sight {
  route(key: string): boolean
  toolset(key: string): boolean
}

/** All of a route that decides which Toolsets hold it, besides its key. */
const placeOf = (route?: ResolvedRoute) =>
  route && !takesCallerHeader(route) ? route.gateway.key : undefined

const toolsetsOn = ({ objects }: World, gateway: string) =>
  [...objects.referring('Toolset', 'gateway', gateway)].map(keyOf)

/** Gives each Toolset that may have changed, and the routes to try on it. */
function* candidates({ before, after, effect }: BothWorlds, sees: Sight): Generator<[string, string[]]> {
  const worlds = [before, after]
  const placesOf = (route: string) => worlds.map((world) => placeOf(world.route(route)?.served))
  const moved = [...effect.routes].filter((route) => sees.route(route) && new Set(placesOf(route)).size > 1)
  const edited = new Set(effect.changes.filter(({ kind }) => kind === 'Toolset').map(keyOf))
  const nearby = [...effect.gateways, ...new Set(moved.flatMap(placesOf))].flatMap((gateway) =>
    gateway ? worlds.flatMap((world) => toolsetsOn(world, gateway)) : [],
  )
  for (const key of [...new Set([...edited, ...nearby])].filter(sees.toolset).sort()) {
    const gateways = worlds.map((world) => world.toolset(key)?.served?.gateway.key)
    if (!edited.has(key) && gateways[0] === gateways[1]) yield [key, moved]
    else {
      const routes = worlds.flatMap(({ objects }, side) => [...objects.routesOfGateway(gateways[side] ?? '')])
      yield [key, [...new Set(routes.map(keyOf))].filter(sees.route)]
    }
  }
}

const holderIn = (world: World, key: string) => {
  const toolset = world.toolset(key)?.served
  return (route: string) => {
    const served = world.route(route)?.served
    return !!served && !!toolset?.holds(served)
  }
}

function* lostAddresses({ before, after, effect }: BothWorlds, sees: Sight): Generator<Note> {
  const isOwn = (world: World, key: string) => world.toolset(key)?.served?.path === gatewayToolsetPath
  for (const key of effect.changes.filter(({ kind }) => kind === 'Toolset').map(keyOf)) {
    if (!sees.toolset(key) || !isOwn(before, key) || isOwn(after, key) || !after.gateway(key).served) continue
    const message = `without Toolset ${key}, every client of that gateway's ${gatewayToolsetPath} loses its tools`
    yield { code: 'toolset-removed', message }
  }
}

/** Which routes join and leave which Toolsets, up to a limit. */
export function toolsetChanges(worlds: BothWorlds, sees: Sight): Pick<PlanResult, 'toolsets' | 'warnings'> {
  const toolsets: PlanResult['toolsets'] = []
  const warnings = [...lostAddresses(worlds, sees)]
  let [comparisons, room]: [number, number] = [limits.accessComparisons, limits.accessChangesPerAnswer]
  for (const [toolset, routes] of candidates(worlds, sees)) {
    const [held, holds] = [holderIn(worlds.before, toolset), holderIn(worlds.after, toolset)]
    const changed = routes.filter((route) => held(route) !== holds(route)).sort()
    const listed = changed.slice(0, room)
    if (listed.length > 0) toolsets.push({ toolset, joined: listed.filter(holds), left: listed.filter(held) })
    room -= listed.length
    comparisons -= routes.length
    if (listed.length < changed.length || comparisons < 0) {
      warnings.push({ code: 'more', message: 'more routes may join or leave Toolsets than a plan lists' })
      break
    }
  }
  return { toolsets: toolsets.length > 0 ? toolsets : undefined, warnings }
}
