import type { World } from '@toolplane/model'
import { afterProbe } from '@toolplane/model/catalog/revise'
import { saveProbes } from '@toolplane/store'
import { chunk } from 'es-toolkit'
import type { Context } from '../context.ts'
import { systemAuthor } from '../writes/writer.ts'
import { catalogChange } from './catalog-change.ts'
import { markLocal } from './local-addresses.ts'
import type { ProbeResult } from './probe.ts'
import { targetIdOf } from './probe-target.ts'
import { storeDefinitions } from './store-definitions.ts'

export interface Probed extends ProbeResult {
  target: string
  /** The keys of the routes that share the probe. */
  routes: Iterable<string>
}

// Short revisions, so that a revocation never waits long for the writers' lock.
const routesPerRevision = 200

/** Stores the definitions, then the catalogs that name them, then how each probe went. */
export async function recordProbes({ database, writer }: Context, batch: Probed[]): Promise<void> {
  const offered = batch.flatMap(({ tools = [] }) => tools)
  await storeDefinitions(
    database,
    offered.flatMap(({ digest }) => digest ?? []),
    offered,
  )
  const listings = batch.flatMap(({ routes, ...probed }) =>
    probed.tools || probed.refusedAddress ? Array.from(routes, (key) => ({ key, ...probed })) : [],
  )
  for (const some of chunk(listings, routesPerRevision)) {
    const plan = (world: World, now: Date) =>
      some.flatMap(({ key, target, tools = [], refusedAddress }) => {
        const route = world.route(key)?.served
        if (!route || targetIdOf(route) !== target) return []
        if (refusedAddress) return markLocal(world, route, refusedAddress, now)
        return catalogChange(world, route, now, (known) => afterProbe(known, tools))
      })
    await writer.commit(systemAuthor('catalog', 'upstreams probed'), plan)
  }
  const outcomes = batch.map(({ target, reason, message }) => ({ target, reason, message }))
  if (outcomes.length > 0) await saveProbes(database.db, outcomes)
}
