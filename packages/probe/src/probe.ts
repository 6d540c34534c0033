import { notAllowed, type ProbeAnswer } from '@toolplane/events/probes'
import { hostOf, limits, refusedAddress } from '@toolplane/model'
import type { Resolver } from '@toolplane/service-kit'
import pTimeout from 'p-timeout'
import { answerWith } from './answer.ts'
import { diagnose } from './diagnose.ts'
import { describeFailure } from './failure.ts'
import { type Link, openLink, type ProbeTarget } from './link.ts'
import { type Listing, listDefinitions } from './list-definitions.ts'
import { lookUp } from './look-up.ts'
import { otherPagedLists } from './other-lists.ts'
import { visit } from './session.ts'

/** A server that answers `initialize` with an earlier revision than this knows no later one. */
const lastWithSessions = '2025-11-25'

async function list(link: Link, target: ProbeTarget): Promise<ProbeAnswer> {
  let listing: Listing | undefined
  let older = false
  const { result: otherPaged = [], failure } = await visit(link, target.upstream, async (client) => {
    older = (client.getNegotiatedProtocolVersion() ?? lastWithSessions) < lastWithSessions
    listing = await listDefinitions(client)
    return otherPagedLists(client)
  })
  // The tools stand, whatever the other lists then cost.
  if (listing) return { ...answerWith(listing, otherPaged, target.token), older: older || undefined }
  const failed = failure ?? { error: undefined }
  return (await diagnose(link, target, failed)) ?? describeFailure(failed, target.token)
}

/** Lists an upstream's tools, every page. It does not throw. */
export async function probe(target: ProbeTarget, resolve: Resolver, stop: AbortSignal): Promise<ProbeAnswer> {
  const { url } = target.upstream
  const ending = new AbortController()
  const end = () => ending.abort()
  const timer = setTimeout(end, limits.probeSeconds * 1000)
  stop.addEventListener('abort', end)
  let link: Link | undefined
  try {
    stop.throwIfAborted()
    const addresses = await pTimeout(lookUp(url, resolve), { milliseconds: Infinity, signal: ending.signal })
    const refused = refusedAddress(target.allowedUpstreams, hostOf(url), addresses)
    if (refused) return notAllowed(url, refused)
    link = openLink(target, addresses, ending)
    return await list(link, target)
  } catch (error) {
    return describeFailure({ error }, target.token)
  } finally {
    clearTimeout(timer)
    stop.removeEventListener('abort', end)
    await link?.close()
  }
}
