import {
  type AccessRequest,
  type AccessRequestSpec,
  atOnce,
  type Change,
  changesOfWrite,
  durationSeconds,
  type Edit,
  grantNameOf,
  originAnnotations,
  type RequestState,
  type World,
} from '@toolplane/model'
import { withinRouteBudgets } from '../writes/route-budgets.ts'

export type StatedRequest = Pick<AccessRequest, 'namespace' | 'name' | 'spec'>

/** Requests and their grants have a manager of their own, so that no prune or rollback touches them. */
export const asRequestManager = (world: World, edits: Edit[], now: Date): Change[] =>
  changesOfWrite(
    world,
    { manager: 'request', edits: atOnce(withinRouteBudgets(world, edits, 'request', now)) },
    now,
  )

export function storing(
  { namespace, name, spec }: StatedRequest,
  changed?: Partial<AccessRequestSpec>,
): Edit {
  const ref = { kind: 'AccessRequest', namespace, name } as const
  return { ref, object: { ...ref, spec: { ...spec, ...changed } } }
}

export interface Closing {
  by?: string
  comment?: string
  now: Date
}

const closed = (state: RequestState, { by, comment, now }: Closing) => ({
  state,
  closedAt: now.toISOString(),
  closedBy: by,
  comment,
})

export const closing = (request: StatedRequest, state: RequestState, how: Closing): Edit =>
  storing(request, closed(state, how))

export const endIfApproved = ({ spec }: StatedRequest, now: Date): string =>
  new Date(now.getTime() + durationSeconds(spec.duration) * 1000).toISOString()

export function approving(request: StatedRequest, how: Closing & { by: string }): Edit[] {
  const { namespace, name: id } = request
  const { route, tools, requester, reason, breakGlass } = request.spec
  const until = endIfApproved(request, how.now)
  const ref = { kind: 'ToolGrant', namespace, name: grantNameOf(id) } as const
  const annotations = originAnnotations({ id, approvedBy: how.by, breakGlass })
  const spec = { route, subjects: [requester], tools, expiresAt: until, reason }
  return [
    storing(request, { ...closed('approved', how), until }),
    { ref, object: { ...ref, annotations, spec } },
  ]
}
