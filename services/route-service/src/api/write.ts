import { recheckChannel } from '@toolplane/events'
import {
  actionOf,
  type Change,
  clusterScopeOf,
  describeRef,
  type Edit,
  isDeclaredChange,
  isKind,
  keyOf,
  ManifestError,
  mcpObject,
  planWrite,
  routeNameOf,
  type World,
  WriteConflict,
  type WriteResult,
  type writeQuery,
} from '@toolplane/model'
import pRetry from 'p-retry'
import type { z } from 'zod'
import type { Context } from '../context.ts'
import type { Principal } from './authenticate.ts'
import { ApiProblem } from './problems.ts'

export type RequestedEdit = Edit & { document?: number }

export interface WriteRequest {
  principal: Principal
  query: z.output<typeof writeQuery>
}

// Past this, reading the whole store is quicker than reading scope by scope.
const mostScopesRechecked = 200

/** The API refuses tokens with a gateway's audience, so such a policy would lock its writer out for good. */
function refuseLockOut(edits: RequestedEdit[], ownAudiences: string[]): void {
  for (const { object, document } of edits) {
    const shared =
      object?.kind === 'GatewayPolicy' &&
      object.spec?.auth?.audiences?.find((name) => ownAudiences.includes(name))
    if (!shared) continue
    const message = `"${shared}" is an audience of API tokens; a gateway needs one of its own`
    throw new ManifestError([
      { document, object: describeRef(object), field: 'spec.auth.audiences', message },
    ])
  }
}

function conflictProblem({ edit, conflict, message }: WriteConflict): ApiProblem {
  const object = describeRef(edit.ref)
  const errors = [{ document: (edit as RequestedEdit).document, object, message }]
  const code = conflict === 'manager' ? 'other-manager' : 'changed-since-read'
  return new ApiProblem(conflict === 'precondition' ? 412 : 409, code, `${object} ${message}`, { errors })
}

/** The tuple scopes and gateways behind the objects that a write states again without changing them. */
function restated(world: World, edits: Edit[], changes: Change[]): { scopes: string[]; gateways: string[] } {
  const changed = new Set(changes.map(describeRef))
  const scopes = new Set<string>()
  const gateways = new Set<string>()
  for (const { ref } of edits) {
    const object = changed.has(describeRef(ref)) ? undefined : world.objects.find(ref)
    if (!object) continue
    const route = world.route(keyOf({ namespace: object.namespace, name: routeNameOf(object) ?? '' }))?.served
    const scope = route ? mcpObject(route.planned.serverId) : clusterScopeOf(object)?.[0]
    if (scope) scopes.add(scope)
    if (route && object.kind !== 'ToolGrant') gateways.add(route.gateway.key)
    if (object.kind === 'ToolGateway' || object.kind === 'GatewayPolicy') gateways.add(keyOf(object))
  }
  return { scopes: [...scopes], gateways: [...gateways] }
}

/** Says whether the syncer has read these scopes again and found or made them right. */
async function recheck({ bus }: Context, scopes: string[], timeoutMs: number): Promise<boolean> {
  if (scopes.length === 0) return true
  const deadline = performance.now() + timeoutMs
  const ask = () =>
    bus.request(
      recheckChannel,
      { scopes: scopes.length > mostScopesRechecked ? 'all' : scopes },
      Math.max(deadline - performance.now(), 1),
    )
  return pRetry(ask, {
    maxRetryTime: timeoutMs,
    retries: Infinity,
    minTimeout: 50,
    maxTimeout: 500,
    unref: true,
  }).catch(() => false)
}

export const summarise = (changes: Change[]): WriteResult['changes'] =>
  changes.flatMap((change) => {
    const { kind, namespace, name } = change
    return isKind(kind) && isDeclaredChange(change)
      ? { kind, namespace: namespace || undefined, name, action: actionOf(change) }
      : []
  })

/** Every write of the API ends here: one revision, and then the wait, if one was asked for. */
export async function write(
  context: Context,
  { principal, query }: WriteRequest,
  editsOf: (world: World) => RequestedEdit[],
): Promise<{ revision: number; changes: Change[] }> {
  const { writer, rollout, follower, settings } = context
  let edits: RequestedEdit[] = []
  const committed = await writer
    .commit({ actor: principal.actor, reason: query.reason }, (world, now) => {
      edits = editsOf(world)
      refuseLockOut(edits, [settings.TOOLPLANE_API_AUDIENCE, ...principal.audiences])
      return planWrite(world, { edits, manager: principal.manager, takeOver: query.takeOver }, now)
    })
    .catch((error) => Promise.reject(error instanceof WriteConflict ? conflictProblem(error) : error))

  const { revision, changes } = committed
  // A cluster restates everything whenever its operator starts, which says nothing about drift.
  const { scopes, gateways } = restated(
    follower.world,
    principal.manager === 'kubernetes' ? [] : edits,
    changes,
  )
  const timeoutMs = Math.ceil(query.timeout * 1000)
  const rechecked = recheck(context, scopes, timeoutMs)
  if (!query.wait) return committed

  const unconfirmed = await rollout.waitUntilEnforced(revision, gateways, AbortSignal.timeout(timeoutMs))
  if (unconfirmed.length === 0 && !(await rechecked)) unconfirmed.push('tuple-syncer')
  if (unconfirmed.length === 0) return committed
  const detail = `revision ${revision} is stored, but after ${query.timeout} s it is not confirmed by ${unconfirmed.join(', ')}`
  throw new ApiProblem(504, 'not-yet-enforced', detail, { revision, unconfirmed })
}
