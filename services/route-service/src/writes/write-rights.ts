import type { Note } from '@toolplane/api'
import { recognitionOf } from '@toolplane/audit'
import {
  type Change,
  type Dialler,
  defaultServerId,
  describeRef,
  gatewayKeyOf,
  gatewayNamespace,
  hostOf,
  idsClaimed,
  isDeclaredChange,
  keyOf,
  namespacesReached,
  type ObjectRef,
  type Role,
  roleToWrite,
  type Stored,
  serverKeyOf,
  splitKey,
  type World,
} from '@toolplane/model'
import { ApiProblem } from '../http/problems.ts'
import type { Rights } from '../http/rights.ts'
import type { RequestedEdit } from './requested.ts'

type RequiredRole = [role: Role, namespace: string, purpose: string]

const needToChange = (ref: ObjectRef): RequiredRole => [...roleToWrite(ref), `changing ${describeRef(ref)}`]

/** Why the sender may not. To plan what takes a role somewhere, it is enough to be able to read there. */
function refusalOf(rights: Rights, need: RequiredRole, planning: boolean): string | undefined {
  const refusal = rights.refusal(...need)
  if (!refusal || !planning) return refusal
  return rights.can('viewer', need[1]) ? undefined : `${refusal}; a plan takes the viewer role there`
}

export function requireRole(rights: Rights, need: RequiredRole, planning: boolean): void {
  const refusal = refusalOf(rights, need, planning)
  if (refusal) throw new ApiProblem(403, 'forbidden', refusal)
}

/** Comes before anything is looked up. An editor passes, and may restate what only an admin could change. */
export function requireReach(rights: Rights, ref: ObjectRef, planning: boolean): void {
  if (!rights.can('editor', ref.namespace)) requireRole(rights, needToChange(ref), planning)
}

function claimedIds(object?: Stored): string[] {
  if (object?.kind === 'RoutePolicy') return object.spec?.serverId ? [object.spec.serverId] : []
  return object?.kind === 'ToolRoute' ? idsClaimed(object, defaultServerId(object)) : []
}

function diallerOf(world: World, route: Stored<'ToolRoute'>): Dialler {
  const key = gatewayKeyOf(route) ?? `${gatewayNamespace}/`
  const { allowedUpstreams = [] } = world.gateway(key).served ?? {}
  return { namespace: splitKey(key).namespace, allowedUpstreams }
}

type ServerAt = (key: string) => Stored | undefined

/** In order: consent for a ToolServer's namespace comes before anything about that server is used. */
function* consentsFor(object: Stored, world: World, serverAt: ServerAt): Generator<RequiredRole> {
  const route = object.kind === 'ToolRoute' ? object : undefined
  const server = route && serverKeyOf(route)
  const purpose = `publishing another namespace's server in ${describeRef(object)}`
  if (server) yield ['editor', splitKey(server).namespace, purpose]
  const url = server ? serverAt(server)?.url : (route?.spec?.upstream.external?.url ?? object.url)
  if (!url) return
  for (const namespace of namespacesReached(url, route && diallerOf(world, route)))
    yield ['editor', namespace, `${hostOf(url)} may lie inside the cluster, and ${purpose}`]
}

/** Whether a Toolset is at a gateway's /mcp, or could come to be by someone else's write. */
function mayFrontGateway(world: World, object?: Stored): boolean {
  if (object?.kind !== 'Toolset') return false
  const key = keyOf(object)
  const gateway = gatewayKeyOf(object) ?? keyOf({ ...object, namespace: gatewayNamespace })
  return gateway === key || !!world.objects.get('ToolGateway', key)
}

function* rolesRequiredFor(change: Change, world: World, serverAt: ServerAt): Generator<RequiredRole> {
  const { before, after } = change
  yield needToChange(change)
  if (mayFrontGateway(world, before) || mayFrontGateway(world, after))
    yield ['admin', '', `changing ${describeRef(change)}, which has a gateway's name,`]
  if (!after) return
  for (const id of claimedIds(after)) {
    const own = id === defaultServerId(after) || id.startsWith(`${after.namespace}.`)
    if (!own && !claimedIds(before).includes(id))
      yield ['admin', '', `claiming server id ${id}, which is outside ${after.namespace}.*,`]
  }
  yield* consentsFor(after, world, serverAt)
}

/** The plan of a move compares the two gateways' policies, which a route's viewer may not read. */
function* rolesToPlanMove(rights: Rights, change: Change): Generator<RequiredRole> {
  if (change.kind !== 'ToolRoute' || !change.after || rights.can('editor', change.namespace)) return
  const [from, to] = [recognitionOf(change.before).gateway, recognitionOf(change.after).gateway]
  if (!from || !to || from === to) return
  for (const gateway of [from, to])
    yield ['viewer', splitKey(gateway).namespace, `planning to move ${describeRef(change)} between gateways`]
}

/** Judges what a write would really change, cascades included. For a plan, it gives what would refuse the write. */
export function requireChanges(
  rights: Rights,
  world: World,
  { changes, edits, planning }: { changes: Change[]; edits: RequestedEdit[]; planning: boolean },
): Note[] {
  if (rights.can('admin')) return []
  const lacked = new Map<string, { role: Role; note: Note }>()
  const servers = new Map(
    changes.flatMap((one) => (one.kind === 'ToolServer' ? [[keyOf(one), one.after]] : [])),
  )
  const serverAt = (key: string) =>
    servers.has(key) ? servers.get(key) : world.objects.get('ToolServer', key)
  for (const change of changes.filter(isDeclaredChange)) {
    for (const need of rolesToPlanMove(rights, change)) rights.require(...need)
    for (const need of rolesRequiredFor(change, world, serverAt)) {
      const [role, namespace] = need
      if (rights.can(role, namespace) || lacked.has(`${role} ${namespace}`)) continue
      lacked.set(`${role} ${namespace}`, {
        role,
        note: { code: 'needs-role', message: `${rights.refusal(...need)}` },
      })
      const message = refusalOf(rights, need, planning)
      if (!message) continue
      const { document } = edits.find(({ ref }) => describeRef(ref) === describeRef(change)) ?? {}
      throw new ApiProblem(403, 'forbidden', message, { errors: [{ document, message }] })
    }
  }
  // Someone who can write nothing knows that another will apply the plan, but not that an editor cannot.
  const writes = [...rights.held().values()].some((role) => role !== 'viewer')
  return [...lacked.values()].flatMap(({ role, note }) => (writes || role === 'admin' ? [note] : []))
}
