import { type Sighting, type SightingReply, sightingChannel } from '@toolplane/events'
import type { World } from '@toolplane/model'
import { readDefinition } from '@toolplane/model/catalog/definition'
import { afterSighting } from '@toolplane/model/catalog/revise'
import type { Context } from '../context.ts'
import { systemAuthor } from '../writes/writer.ts'
import { catalogChange, newDigests } from './catalog-change.ts'
import { storeDefinitions } from './store-definitions.ts'

/** Brings into the catalog what bridges see in passing lists. */
export function takeSightings({ bus, database, follower, writer }: Context): { stop(): void } {
  async function take(sighting: Sighting): Promise<SightingReply> {
    const seenAt = new Date(Date.now() - sighting.ageMs)
    let taken = false
    function plan(world: World, now: Date) {
      const route = world.servedAs(sighting.serverId)
      taken = false
      if (route?.planned.fingerprint !== sighting.fingerprint) return []
      return catalogChange(world, route, now, (known) => {
        const { tools, heldBack } = afterSighting(known, sighting.tools, seenAt)
        taken = !heldBack
        return tools
      })
    }

    // Most sightings hold nothing new, and those need not wait for the writers' lock.
    const expected = plan(follower.world, new Date())
    if (expected.length === 0) return { taken, missing: [] }
    const stored = new Set(newDigests(expected))
    const offered = sighting.definitions.flatMap((json) => readDefinition(JSON.parse(json)) ?? [])
    const missing = await storeDefinitions(database, [...stored], offered)
    if (missing.length > 0) return { taken: false, missing }
    await writer.commit(systemAuthor('catalog', 'tools seen in a passing list'), (world, now) => {
      const changes = plan(world, now)
      if (newDigests(changes).every((digest) => stored.has(digest))) return changes
      taken = false
      return []
    })
    return { taken, missing }
  }
  return { stop: bus.subscribe(sightingChannel, take, 'route-service') }
}
