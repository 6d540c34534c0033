import { sortBy } from 'es-toolkit'
import stringify from 'safe-stable-stringify'
import { expiryOf } from '../access/derive.ts'
import { settlePins } from '../catalog/pinning.ts'
import type { StatedClaim } from '../manifests/manifest-schema.ts'
import { gatewayNamespace, type Manager } from '../resources/kind-names.ts'
import {
  type Change,
  type Declared,
  describeRef,
  keyOf,
  type ObjectRef,
  type Stored,
  type StoredKind,
} from '../resources/stored.ts'
import { defaultServerId } from '../routing/paths.ts'
import type { World } from './world.ts'

/** `absent` and `present` are HTTP's `If-None-Match: *` and `If-Match: *`. */
export type Precondition = number | 'absent' | 'present'

export interface Edit {
  ref: ObjectRef
  /** Absent to delete. */
  object?: Declared
  /** Must hold, even if the edit would change nothing. */
  precondition?: Precondition
  /** The revision that the writer last saw. It counts only when the edit would overwrite something. */
  expectedRevision?: number
  /** The manager that the manifest names. Another manager's object may be restated, as exported, to no effect. */
  statedManager?: unknown
  /** For a route that the edit creates. It can only yield to others, or pick a gateway that the spec could name. */
  statedClaim?: StatedClaim
  actor?: string
}

export interface Write {
  edits: Edit[]
  manager: Manager
  takeOver?: boolean
}

export class WriteConflict extends Error {
  readonly edit: Edit
  readonly conflict: 'manager' | 'stale' | 'precondition'

  constructor(edit: Edit, conflict: WriteConflict['conflict'], message: string) {
    super(message)
    this.edit = edit
    this.conflict = conflict
  }
}

const content = ({ labels, annotations, spec, url, withdrawn, source, manager, expired }: Stored) =>
  stringify({ labels, annotations, spec, url, withdrawn, source, manager, expired })

const manifestPart = ({ labels, annotations, spec, url }: Declared) =>
  stringify({ labels, annotations, spec, url })

const holds = (precondition: Precondition, current?: Stored): boolean =>
  precondition === 'absent' ? !current : !!current && ['present', current.revision].includes(precondition)

/** The changes of one revision, laid over the world as it is. */
class Draft {
  readonly changes = new Map<string, Change>()
  readonly world: World

  constructor(world: World) {
    this.world = world
  }

  find<K extends StoredKind>(ref: ObjectRef<K>): Stored<K> | undefined {
    const change = this.changes.get(describeRef(ref))
    return change ? (change.after as Stored<K> | undefined) : this.world.objects.find(ref)
  }

  set({ kind, namespace, name }: ObjectRef, after?: Stored, actor?: string): void {
    const ref = { kind, namespace, name }
    const before = this.world.objects.find(ref)
    const id = describeRef(ref)
    if (before || after)
      this.changes.set(id, { ...ref, before, after, actor: actor ?? this.changes.get(id)?.actor })
    else this.changes.delete(id)
  }

  changed<K extends StoredKind>(kind: K): ObjectRef<K>[] {
    return [...this.changes.values()].filter(
      (change): change is Change & ObjectRef<K> => change.kind === kind,
    )
  }
}

function storedForm(
  object: Declared,
  current: Stored | undefined,
  manager: Manager,
  revision: number,
  now: Date,
): Stored {
  // An unreadable Block goes on blocking whom it did: withdrawing must never widen access.
  const spec = object.spec ?? (object.kind === 'Block' ? current?.spec : undefined)
  const sameSpec = current && stringify(current.spec) === stringify(spec)
  const isGrant = object.kind === 'ToolGrant' || object.kind === 'AgentGrant'
  const expiry = isGrant && object.spec ? expiryOf(object.spec) : undefined
  return {
    ...object,
    spec,
    manager,
    generation: (current?.generation ?? 0) + (sameSpec ? 0 : 1),
    revision,
    createdAt: current?.createdAt ?? now.toISOString(),
    claim: current?.claim,
    expired: (sameSpec && current.expired) || (expiry !== undefined && expiry <= now.getTime()) || undefined,
  } as Stored
}

function applyEdit(draft: Draft, edit: Edit, { manager, takeOver }: Write, now: Date): void {
  const current = draft.find(edit.ref)
  if (edit.precondition !== undefined && !holds(edit.precondition, current)) {
    throw new WriteConflict(
      edit,
      'precondition',
      current ? `is at revision ${current.revision}` : 'does not exist',
    )
  }
  // CAIPE lists a release's targets too, and may be asked first. The release must not wait for ever on that.
  const yields = manager === 'helm' && current?.manager === 'caipe'
  if (current && current.manager !== manager && !takeOver && !yields) {
    const restated = edit.object && manifestPart(edit.object) === manifestPart(current)
    if (restated && edit.statedManager === current.manager) return
    throw new WriteConflict(
      edit,
      'manager',
      `is managed by ${current.manager}; change it there, or take it over`,
    )
  }
  const after = edit.object && storedForm(edit.object, current, manager, draft.world.revision + 1, now)
  if (current && after && content(current) === content(after)) return
  if (current && (edit.expectedRevision ?? current.revision) !== current.revision) {
    throw new WriteConflict(
      edit,
      'stale',
      `was changed in revision ${current.revision}, after it was read; read it again`,
    )
  }
  if (!current && after && edit.expectedRevision !== undefined) {
    throw new WriteConflict(
      edit,
      'stale',
      'was deleted after it was read; remove metadata.revision to create it again',
    )
  }
  draft.set(edit.ref, after, edit.actor)
}

/** A deleted route takes its catalog along, and through the API its API-managed grants and policy too. */
function cascade(draft: Draft, { manager, edits }: Write): void {
  const stated = new Set(edits.map(({ ref }) => describeRef(ref)))
  for (const route of draft.changed('ToolRoute')) {
    if (draft.find(route)) continue
    draft.set({ ...route, kind: 'ToolCatalog' })
    if (manager !== 'api') continue
    const parts: ObjectRef[] = [
      { ...route, kind: 'RoutePolicy' },
      ...draft.world.objects.grantsOfRoute(keyOf(route)),
    ]
    for (const part of parts) {
      if (draft.find(part)?.manager === 'api' && !stated.has(describeRef(part))) draft.set(part)
    }
  }
}

function oldestDefaultGateway(draft: Draft): string | undefined {
  const gateways = [...draft.world.objects.all('ToolGateway'), ...draft.changed('ToolGateway')].flatMap(
    (ref) => (ref.namespace === gatewayNamespace && draft.find(ref)) || [],
  )
  return sortBy(gateways, [(gateway) => gateway.source?.createdAt ?? gateway.createdAt, 'name'])[0]?.name
}

/** Records each touched route's server id and default gateway, which it then keeps. */
function settleClaims(draft: Draft, { edits }: Write): void {
  const stated = new Map(
    edits.flatMap(({ ref, statedClaim }) => (statedClaim ? [[keyOf(ref), statedClaim]] : [])),
  )
  const revision = draft.world.revision + 1
  const waiting = draft.changed('ToolGateway').length > 0 ? draft.world.objects.routesWithoutGateway() : []
  const touched = [...draft.changed('ToolRoute'), ...draft.changed('RoutePolicy'), ...waiting]
  const oldest = touched.length > 0 ? oldestDefaultGateway(draft) : undefined
  for (const { namespace, name } of touched) {
    const route = draft.find({ kind: 'ToolRoute', namespace, name })
    if (!route) continue
    const policy = draft.find({ kind: 'RoutePolicy', namespace, name })
    const serverId =
      (policy?.withdrawn ? route.claim?.serverId : policy?.spec?.serverId) ?? defaultServerId(route)
    const given = route.claim ?? { serverId, since: revision, ...stated.get(keyOf(route)) }
    const claim = {
      ...(given.serverId === serverId ? given : { serverId, since: revision }),
      defaultGateway: route.spec?.toolGatewayRef ? undefined : (given.defaultGateway ?? oldest),
    }
    if (stringify(claim) !== stringify(route.claim)) draft.set(route, { ...route, claim })
  }
}

/** The changes that a write makes as the world's next revision. None means that it is all there already. */
export function planWrite(world: World, write: Write, now: Date): Change[] {
  const draft = new Draft(world)
  for (const edit of write.edits) applyEdit(draft, edit, write, now)
  cascade(draft, write)
  settleClaims(draft, write)
  settlePins(draft, now)
  return [...draft.changes.values()]
}

/** False for a change that only records a route's claim, which leaves its ETag alone. */
export const isDeclaredChange = ({ before, after }: Change): boolean => before?.revision !== after?.revision
