import stringify from 'safe-stable-stringify'
import { settlePins } from '../catalog/settle-pins.ts'
import { kindNames } from '../resources/kinds.ts'
import type { Manager } from '../resources/names.ts'
import { endOf } from '../resources/read-spec.ts'
import {
  type Change,
  type Declared,
  describeRef,
  keyOf,
  type ObjectRef,
  type Stored,
} from '../resources/stored.ts'
import { traitsOf } from '../resources/traits.ts'
import { atOnce, type Steps } from '../steps.ts'
import { Draft } from './draft.ts'
import { settleClaims } from './settle-claims.ts'
import { withdrawSlipped } from './withdraw-slipped.ts'
import type { World } from './world.ts'
import { type Edit, type Precondition, type Write, WriteConflict } from './write.ts'

const content = ({ labels, annotations, spec, url, withdrawn, source, manager, expired }: Stored) =>
  stringify({ labels, annotations, spec, url, withdrawn, source, manager, expired })

const manifestPart = ({ labels, annotations, spec, url }: Declared) =>
  stringify({ labels, annotations, spec, url })

const holds = (precondition: Precondition, current?: Stored): boolean =>
  precondition === 'absent' ? !current : !!current && ['present', current.revision].includes(precondition)

function storedForm(
  object: Declared,
  current: Stored | undefined,
  manager: Manager,
  revision: number,
  now: Date,
): Stored {
  // An unreadable Block goes on blocking whom it did: withdrawing must never widen access.
  const spec = object.spec ?? (traitsOf(object.kind).sticky ? current?.spec : undefined)
  const sameSpec = current && stringify(current.spec) === stringify(spec)
  // A spread that adds fields gives each object a hidden class of its own, which slows every later read.
  return Object.assign({}, object, {
    spec,
    manager,
    generation: (current?.generation ?? 0) + (sameSpec ? 0 : 1),
    revision,
    createdAt: current?.createdAt ?? now.toISOString(),
    claim: current?.claim,
    expired: (sameSpec && current.expired) || endOf(object) <= now.getTime() || undefined,
  }) as Stored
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
  const endsRequested = manager === 'api' && current?.manager === 'request' && !edit.object
  if (current && current.manager !== manager && !takeOver && !yields && !endsRequested) {
    const restated = edit.object && manifestPart(edit.object) === manifestPart(current)
    if (restated && edit.statedManager === current.manager) return
    throw new WriteConflict(
      edit,
      'manager',
      `is managed by ${current.manager}; change it there, or take it over`,
    )
  }
  const object = edit.object && manager === 'kubernetes' ? withdrawSlipped(edit.object, current) : edit.object
  const after = object && storedForm(object, current, manager, draft.world.revision + 1, now)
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

/** A route with its policy, its grants and the like. */
export const partsOfRoute = (objects: World['objects'], route: ObjectRef): Stored[] =>
  kindNames.flatMap((kind): Stored[] | Stored =>
    traitsOf(kind).defines === 'route'
      ? (objects.find({ ...route, kind }) ?? [])
      : [...objects.referring(kind, 'route', keyOf(route))],
  )

/** A route that is deleted through the API takes its API-managed parts along, such as its grants and policy. */
function cascade(draft: Draft, { manager, edits }: Write): void {
  const stated = new Set(edits.map(({ ref }) => describeRef(ref)))
  for (const route of draft.changed('ToolRoute')) {
    if (manager !== 'api' || draft.find(route)) continue
    for (const part of partsOfRoute(draft.world.objects, route)) {
      if (draft.find(part)?.manager === 'api' && !stated.has(describeRef(part))) draft.set(part)
    }
  }
}

/** What was asked for or approved on a route must not count on a later one of its name, whoever deletes it. */
function endRequests(draft: Draft): void {
  const { objects } = draft.world
  for (const route of draft.changed('ToolRoute').filter((ref) => !draft.find(ref))) {
    const key = keyOf(route)
    for (const part of [...objects.referring('AccessRequest', 'route', key), ...objects.grantsOfRoute(key)])
      if (draft.find(part)?.manager === 'request') draft.set(part)
  }
}

/** The changes that a write makes as the world's next revision. None means that it is all there already. */
export function* changesInSteps(world: World, write: Write, now: Date): Steps<Change[]> {
  const draft = new Draft(world)
  for (const edit of write.edits) yield applyEdit(draft, edit, write, now)
  yield cascade(draft, write)
  endRequests(draft)
  yield settleClaims(draft, write)
  settlePins(draft, write, now)
  return [...draft.changes.values()]
}

export const changesOfWrite = (world: World, write: Write, now: Date): Change[] =>
  atOnce(changesInSteps(world, write, now))

/** False for a change that only records a route's claim, which leaves its ETag alone. */
export const isDeclaredChange = ({ before, after }: Change): boolean => before?.revision !== after?.revision
