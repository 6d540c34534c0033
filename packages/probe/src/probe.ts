import type { ProbeAnswer } from '@toolplane/events/probes'
import type { Resolver } from '@toolplane/service-kit'
import { answerWith } from './answer.ts'
import { diagnose } from './diagnose.ts'
import { describeFailure } from './failure.ts'
import type { Link, ProbeTarget } from './link.ts'
import { type Listing, listDefinitions } from './list-definitions.ts'
import { type OtherLists, readOtherLists } from './other-lists.ts'
import { visit } from './session.ts'
import { withLink } from './with-link.ts'

/** A server that answers `initialize` with an earlier revision than this knows no later one. */
const lastWithSessions = '2025-11-25'

async function list(link: Link, target: ProbeTarget): Promise<ProbeAnswer> {
  let listing: Listing | undefined
  let older = false
  const others: OtherLists = { paged: [], content: {} }
  const { failure } = await visit(link, target.upstream, async (client) => {
    older = (client.getNegotiatedProtocolVersion() ?? lastWithSessions) < lastWithSessions
    listing = await listDefinitions(client)
    await readOtherLists(client, others)
  })
  // The tools stand, whatever the other lists then cost.
  if (listing) return { ...answerWith(listing, others, target.token), older: older || undefined }
  const failed = failure ?? { error: undefined }
  return (await diagnose(link, target, failed)) ?? describeFailure(failed, target.token)
}

/** Lists an upstream's tools, every page. It does not throw. */
export const probe = (target: ProbeTarget, resolve: Resolver, stop: AbortSignal): Promise<ProbeAnswer> =>
  withLink(target, resolve, stop, (link) => list(link, target))
