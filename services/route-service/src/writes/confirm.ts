import { inSteps } from '@toolplane/service-kit/in-steps'
import type { Context } from '../context.ts'
import { ApiProblem } from '../http/problems.ts'
import { Rights } from '../http/rights.ts'
import { confirmationsFor } from '../rollout/redact.ts'
import { recheck, restated } from './recheck.ts'
import type { Decided, WriteRequest } from './requested.ts'

/** Has the tuples of restated objects read again, and if the request says so, waits until all is enforced. */
export async function confirm(
  context: Context,
  { principal, query }: WriteRequest,
  revision: number,
  { edits, changes }: Decided,
): Promise<void> {
  const { rollout, follower } = context
  // A cluster restates everything whenever its operator starts, which says nothing about drift.
  const { scopes, gateways } = await inSteps(
    restated(follower.world, principal.manager === 'kubernetes' ? [] : edits, changes),
  )
  const timeoutMs = Math.ceil(query.timeout * 1000)
  const rechecked = recheck(context, scopes, timeoutMs)
  if (!query.wait) return

  const waitingFor = await rollout.waitUntilEnforced(revision, gateways, AbortSignal.timeout(timeoutMs))
  if (waitingFor.length === 0 && !(await rechecked)) waitingFor.push('tuple-syncer')
  if (waitingFor.length === 0) return
  const pending = confirmationsFor(
    new Rights(principal, follower.world),
    waitingFor.map((name) => ({ name, confirmed: false })),
  )
  const unconfirmed = pending.map(({ name }) => name)
  const detail = `revision ${revision} is stored, but after ${query.timeout} s it is not confirmed by ${unconfirmed.join(', ')}`
  throw new ApiProblem(504, 'not-yet-enforced', detail, { revision, unconfirmed })
}
