import {
  type AccessRequest,
  type Edit,
  grantNameOf,
  limits,
  refOf,
  stateOf,
  type World,
} from '@toolplane/model'
import { startWorker, type Worker } from '@toolplane/service-kit'
import type { Context } from '../context.ts'
import { systemAuthor } from '../writes/writer.ts'
import { asRequestManager, closing } from './changes.ts'

const keptMs = limits.requestKeptDays * 86_400_000

export const tidyingEdits = ({ objects }: World, now: Date): Edit[] =>
  (objects.all('AccessRequest') as AccessRequest[]).flatMap((request): Edit[] => {
    const { state, lapsesAt, closedAt = lapsesAt, until = closedAt } = request.spec
    if (stateOf(request, now.getTime()) !== state)
      return [closing(request, 'lapsed', { now: new Date(lapsesAt) })]
    if (Date.parse(until) + keptMs > now.getTime()) return []
    const grant = objects.find({ ...request, kind: 'ToolGrant', name: grantNameOf(request.name) })
    return [request, ...(grant?.manager === 'request' ? [grant] : [])].map((one) => ({ ref: refOf(one) }))
  })

/** Puts each lapse into history, and deletes what ended long ago, so that every service's copy stays small. */
export const tidyRequests = ({ follower, writer, log }: Context): Worker =>
  startWorker({ task: 'tidy requests for access', log, everyMs: 60_000 }, async () => {
    if (tidyingEdits(follower.world, new Date()).length === 0) return
    await writer.commit(systemAuthor('requests', 'requests lapsed, or ended long ago'), (world, now) =>
      asRequestManager(world, tidyingEdits(world, now), now),
    )
  })
