import type { ObjectStatus } from '@toolplane/api'
import { compileRouteExposure, type ResolvedRoute, type World } from '@toolplane/model'
import { partition } from 'es-toolkit'

/** A route's catalogued tools, as its status lists them. */
export function toolNames(world: World, route: ResolvedRoute): Pick<ObjectStatus, 'tools' | 'hiddenTools'> {
  const names = world.catalog(route)?.map(({ name }) => name)
  if (!names) return {}
  const exposureOf = compileRouteExposure(world, route)
  const [tools, hidden] = partition(names, (name) => exposureOf(name).state === 'exposed')
  return { tools, hiddenTools: hidden.length > 0 ? hidden : undefined }
}
