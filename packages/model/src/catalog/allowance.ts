import { limits } from '../limits.ts'
import type { Refusal } from '../resources/stored.ts'
import type { World } from '../state/world.ts'

export const definitionsTaken = (world: World, route: string): number =>
  world.objects.get('ToolCatalog', route)?.spec?.definitionsTaken ?? 0

/** Says so when a route's catalog takes no more definitions. */
export const allowanceRefusal = (world: World, route: string): Refusal | undefined =>
  definitionsTaken(world, route) < limits.definitionsPerRoute
    ? undefined
    : {
        reason: 'TooManyDefinitions',
        message: `the upstream has sent ${limits.definitionsPerRoute} different definitions, so new ones are catalogued by name alone; a refresh resets the count`,
      }
