import type { ApprovalPlan } from '@toolplane/api'
import { RouteAccess, toolsMatching } from '@toolplane/audit'
import { type AccessRequest, isGlob, listsParty, shortHash, type World } from '@toolplane/model'
import type { Context } from '../context.ts'
import type { Principal } from '../http/authenticate.ts'
import { routeObstacle } from './ask.ts'
import { endIfApproved } from './changes.ts'
import { partyOf, policiesAllowing, routeOf } from './parties.ts'

/** Why one of its approvers cannot approve a pending request, by the policies, teams and Blocks as they are now. */
export function obstacleTo(
  context: Context,
  world: World,
  principal: Principal,
  request: AccessRequest,
): string | undefined {
  const lists = listsParty(world.objects, partyOf(principal))
  if (!policiesAllowing(world, request).some(({ spec }) => lists(spec.approvers)))
    return `no RequestPolicy that you approve for lets ${request.spec.requester} ask for this any more`
  return routeObstacle(context, world, routeOf(request), request.spec.requester)
}

/** It says nothing of the route but what the request would open, since an approver may have no role. */
export function planOf(world: World, request: AccessRequest, now: Date): ApprovalPlan {
  const { requester: subject, groups, tools: entries } = request.spec
  const until = endIfApproved(request, now)
  const atTheEnd = new RouteAccess({ world, now: Date.parse(until) - 1 }, routeOf(request))
  const { known } = toolsMatching(atTheEnd, entries)
  // A tool that is held only under rules is a gain too.
  const kept = new Set(
    atTheEnd.rows({ subject, groups }, known).flatMap(({ tool, only }) => (only ? [] : tool)),
  )
  const tools = known.filter((tool) => !kept.has(tool)).sort()
  const listed = new Set(known)
  const others = entries.filter((entry) => isGlob(entry) || !listed.has(entry))
  const version = shortHash(JSON.stringify([request.revision, atTheEnd.route?.config.fingerprint, tools]))
  return { tools, others, until, version }
}
