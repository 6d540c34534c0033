import { type Sighting, type SightingReply, sightingChannel } from '@toolplane/events'
import type { Known, World } from '@toolplane/model'
import { afterSighting, readEntry } from '@toolplane/model'
import type { Context } from '../context.ts'
import { catalogChange } from './catalog-change.ts'
import { commitCatalogs } from './commit-catalogs.ts'

/** Brings into the catalog what bridges see in passing lists. */
export function takeSightings(context: Context): { stop(): void } {
  async function take(sighting: Sighting): Promise<SightingReply> {
    const seenAt = new Date(Date.now() - sighting.ageMs)
    let taken = false
    function changesOf(world: World, now: Date) {
      const route = world.servedAs(sighting.serverId)
      taken = false
      if (route?.config.fingerprint !== sighting.fingerprint) return []
      function revise(known: Known) {
        const { tools, heldBack } = afterSighting(known, sighting.tools, seenAt)
        taken = !heldBack
        return tools
      }
      if (!sighting.kind) return catalogChange(world, route, now, revise)
      // A first catalog is approved whole, and that must be one with the tools.
      if (!world.catalog(route)) return []
      return catalogChange(world, route, now, ({ tools }) => tools, {
        reviseContent: (kind, known) => (kind === sighting.kind ? revise(known) : undefined),
      })
    }

    const offered = () => sighting.definitions.flatMap((json) => readEntry(sighting.kind, json) ?? [])
    const missing = await commitCatalogs(context, 'tools seen in a passing list', changesOf, offered)
    return { taken: taken && missing.length === 0, missing }
  }
  return { stop: context.bus.subscribe(sightingChannel, take, 'route-service') }
}
