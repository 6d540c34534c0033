import type { Change, ResolvedRoute, ReviseContent, World } from '@toolplane/model'
import { afterProbe, pagedToolsOf } from '@toolplane/model'
import { saveProbes } from '@toolplane/store'
import type { Context } from '../context.ts'
import { catalogChange } from './catalog-change.ts'
import { commitCatalogs } from './commit-catalogs.ts'
import { learnTransport } from './learn-transport.ts'
import { markLocal } from './local-addresses.ts'
import { targetIdOf } from './probe-target.ts'
import type { ProbeResult } from './request-probe.ts'

export interface Probed extends ProbeResult {
  target: string
  /** The keys of the routes that share the probe. */
  routes: Iterable<string>
}

// Short revisions, so that a revocation never waits long for the writers' lock.
const routesPerRevision = 200
const toolsPerRevision = 10_000

function* shortRuns<Listing extends ProbeResult>(listings: Listing[]): Generator<Listing[]> {
  let run: Listing[] = []
  let tools = 0
  for (const listing of listings) {
    tools += listing.tools?.length ?? 0
    if (run.push(listing) < routesPerRevision && tools < toolsPerRevision) continue
    yield run
    ;[run, tools] = [[], 0]
  }
  if (run.length > 0) yield run
}

const tellsOfRoute = ({ tools, refusedAddress, reason }: ProbeResult) =>
  tools || refusedAddress || reason === 'WrongTransport' || reason === 'CredentialsRequired'

function changesAfter(probed: ProbeResult, world: World, route: ResolvedRoute, now: Date): Change[] {
  const { tools, content, paged = false, older = false, refusedAddress, reason } = probed
  if (refusedAddress) return markLocal(world, route, refusedAddress, now)
  const reviseContent: ReviseContent = (kind, known) => content?.[kind] && afterProbe(known, content[kind])
  if (tools)
    return catalogChange(world, route, now, (known) => afterProbe(known, tools), {
      paged,
      older,
      reviseContent,
    })
  if (reason === 'WrongTransport') return learnTransport(world, route, now)
  // What earlier probes were shown is no longer there for anyone to see.
  return pagedToolsOf(world, route) ? catalogChange(world, route, now, (known) => known.tools, { paged }) : []
}

/** Stores the catalogs, then how each probe went. */
export async function recordProbes(context: Context, batch: Probed[]): Promise<void> {
  const { database, follower, rollout } = context
  const listings = batch.flatMap(({ routes, ...probed }) =>
    tellsOfRoute(probed) ? Array.from(routes, (key) => ({ key, ...probed })) : [],
  )
  for (const some of shortRuns(listings)) {
    await Promise.allSettled(context.largeAnswers)
    await follower.catchUp()
    const changesOf = (world: World, now: Date) =>
      some.flatMap(({ key, target, ...probed }) => {
        const route = world.route(key)?.served
        return route && targetIdOf(route) === target ? changesAfter(probed, world, route, now) : []
      })
    await commitCatalogs(context, 'upstreams probed', changesOf, () =>
      some.flatMap(({ tools = [], content = {} }) => [tools, ...Object.values(content)].flat()),
    )
  }
  const outcomes = batch.map(({ target, reason, message }) => ({ target, reason, message }))
  if (outcomes.length > 0 && (await saveProbes(database.db, outcomes))) rollout.events.emit('change')
}
