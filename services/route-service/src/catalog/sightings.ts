import { type Sighting, sightingChannel } from '@toolplane/events'
import type { Change, World } from '@toolplane/model'
import type { Context } from '../context.ts'
import { systemAuthor } from '../writes/writer.ts'
import { afterSighting, catalogChange } from './catalog-change.ts'

const currentRoute = (world: World, { serverId, fingerprint }: Sighting) => {
  const route = world.servedAs(serverId)
  return route?.planned.fingerprint === fingerprint ? route : undefined
}

/** Adds to the catalog the tools that bridges see in passing lists. */
export function takeSightings({ bus, follower, writer }: Context): { stop(): void } {
  async function take(sighting: Sighting): Promise<boolean> {
    const plan = (world: World, now: Date): Change[] => {
      const route = currentRoute(world, sighting)
      return route ? catalogChange(world, route, now, (known) => afterSighting(known, sighting.tools)) : []
    }
    if (!currentRoute(follower.world, sighting)) return false
    // Most sightings hold nothing new, and those need not wait for the writers' lock.
    if (plan(follower.world, new Date()).length > 0) {
      await writer.commit(systemAuthor('catalog', 'tools seen in a passing list'), plan)
    }
    return true
  }
  return { stop: bus.subscribe(sightingChannel, take, 'route-service') }
}
