import { recognitionOf } from '@toolplane/audit'
import {
  type Change,
  describeRef,
  gatewayDefaultsRef,
  gatewayKeyOf,
  gatewayNamespace,
  keyOf,
  type Manager,
  MultiMap,
  ObjectIndex,
  type Steps,
  type Stored,
  splitKey,
  type World,
} from '@toolplane/model'
import { compact, sortBy, uniq } from 'es-toolkit'
import type { Rights } from '../http/rights.ts'
import { type Objection, type RequestedEdit, refuseAny, withdrawAny } from './requested.ts'

const heldReason = 'HeaderNotAllowed'

export const isHeldForHeader = (object?: Stored): boolean => object?.withdrawn?.reason === heldReason

/** The callers' headers that a RoutePolicy names, or last named before it was withdrawn. */
export function headersOf(policy?: Stored): string[] {
  if (policy?.kind !== 'RoutePolicy') return []
  const { spec, lastValid } = policy
  const named = compact([spec?.upstreamAuth?.header, ...(spec?.forwardHeaders ?? [])])
  return lastValid?.headers ?? uniq(named.map((header) => header.toLowerCase()))
}

/** Empty while the route waits for a default gateway, and absent if there is no route. */
function gatewayOf(objects: ObjectIndex, key: string): string | undefined {
  const route = objects.get('ToolRoute', key)
  return route && !route.withdrawn ? (gatewayKeyOf(route) ?? '') : recognitionOf(route).gateway
}

/** A route that waits may get any gateway of the default namespace. */
const covers = (gateway: string | undefined, other: string) =>
  gateway === other || (gateway === '' && splitKey(other).namespace === gatewayNamespace)

/** Each header that a route names after a write. `cause` is what brings it to the route's gateway, if it is new there. */
function usesOf(before: ObjectIndex, after: ObjectIndex, key: string) {
  const gateway = gatewayOf(after, key)
  if (gateway === undefined) return []
  const had = headersOf(before.get('RoutePolicy', key))
  const moved = covers(gatewayOf(before, key), gateway) ? undefined : ('ToolRoute' as const)
  return headersOf(after.get('RoutePolicy', key)).map((header) => {
    const cause = had.includes(header) ? moved : ('RoutePolicy' as const)
    return { ...splitKey(key), gateway, header, cause }
  })
}

type Use = ReturnType<typeof usesOf>[number]

const isListed = (objects: ObjectIndex, { gateway, header, namespace }: Use) =>
  [objects.get('GatewayDefaults', gatewayDefaultsRef.name), objects.get('GatewayPolicy', gateway)]
    .flatMap((policy) => policy?.spec?.callerHeaders ?? [])
    .some(({ name, namespaces }) => name.toLowerCase() === header && namespaces?.includes(namespace))

/** The new uses of a header that another namespace's route has, unless the writer `speaksFor` that namespace. */
function takenHeaders(before: ObjectIndex, changes: Change[], speaksFor: (namespace: string) => boolean) {
  const naming = changes.filter((change) =>
    change.kind === 'ToolRoute'
      ? headersOf(before.get('RoutePolicy', keyOf(change))).length > 0
      : headersOf(change.after).length > 0,
  )
  if (naming.length === 0) return []
  const after = new ObjectIndex(before)
  for (const change of changes) after.set(change, change.after)
  const usesAt = (key: string) => usesOf(before, after, key)
  if (!naming.some((change) => usesAt(keyOf(change)).some(({ cause }) => cause))) return []

  // Of rivals that come in one write, the cluster's oldest keeps the header.
  const policies = after.all('RoutePolicy').filter((policy) => headersOf(policy).length > 0)
  const uses = sortBy(policies, [({ source }) => source?.createdAt ?? '']).flatMap((one) =>
    usesAt(keyOf(one)),
  )
  const holders = new Map<string, MultiMap<string>>()
  return sortBy(uses, [({ cause }) => (cause ? 1 : 0)]).filter((use) => {
    const { namespace, gateway, header, cause } = use
    const byGateway = holders.get(header) ?? new MultiMap<string>()
    const isTakenOn = (other: string) =>
      (covers(gateway, other) || covers(other, gateway)) &&
      [...byGateway.get(other)].some((holder) => holder !== namespace && !speaksFor(holder))
    if (cause && !isListed(after, use) && [...byGateway.keys()].some(isTakenOn)) return true
    byGateway.add(gateway, namespace)
    holders.set(header, byGateway)
    return false
  })
}

function objectionTo(stated: Map<string, RequestedEdit>, use: Use): Objection {
  const { namespace, name, gateway, header, cause: kind = 'RoutePolicy' } = use
  const ref = { kind, namespace, name }
  const policy = gateway ? `GatewayPolicy ${gateway}` : "the gateway's GatewayPolicy"
  return {
    edit: stated.get(describeRef(ref)) ?? { ref },
    field: kind === 'ToolRoute' ? 'spec.toolGatewayRef' : 'spec',
    message: `a route of another namespace on this gateway names the header ${header}, and this one would get its callers' credentials; use another header, or have an admin list ${namespace} among its namespaces in callerHeaders of ${policy}`,
  }
}

/**
 * The changes to store for some edits. A client may send the same headers to every route, so a write is refused if a
 * route comes to name another namespace's. In a cluster the policy is withdrawn, or the route if it is that which moved.
 */
export function* keepHeaders(
  world: World,
  rights: Rights,
  { edits, manager }: { edits: RequestedEdit[]; manager: Manager },
  changesOf: (edits: RequestedEdit[]) => Steps<Change[]>,
): Steps<Change[]> {
  const changes = yield* changesOf(edits)
  const fromCluster = manager === 'kubernetes'
  // Whoever else can change every namespace shares a header knowingly. The operator speaks for tenants.
  if (!fromCluster && rights.can('editor')) return changes
  const speaksFor = (namespace: string) => !fromCluster && rights.can('editor', namespace)
  // A viewer's plan must not tell which headers other namespaces use.
  const taken = takenHeaders(world.objects, changes, speaksFor).filter(({ namespace }) =>
    rights.can('editor', namespace),
  )
  if (taken.length === 0) return changes
  const stated = new Map(edits.map((edit) => [describeRef(edit.ref), edit]))
  const objections = taken.map((use) => objectionTo(stated, use))
  // With nothing left to withdraw, the next round would be the same.
  if (!fromCluster || !objections.some(({ edit }) => edit.object?.spec)) refuseAny(objections)
  const rest = withdrawAny(edits, objections, ({ message }) => ({ reason: heldReason, message }))
  // A route that is withdrawn stays on its old gateway, where its policy's new headers have yet to be judged.
  return yield* keepHeaders(world, rights, { edits: rest, manager }, changesOf)
}
