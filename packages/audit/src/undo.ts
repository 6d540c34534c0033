import type { Note } from '@toolplane/api'
import {
  type Approval,
  type Change,
  describeRef,
  type Edit,
  isKind,
  keyOf,
  type Manager,
  type ObjectRef,
  partsOfRoute,
  type Revision,
  refOf,
  type Stored,
  type World,
} from '@toolplane/model'
import { isEqual } from 'es-toolkit'
import stringify from 'safe-stable-stringify'
import { declared, restoreApprovals } from './rollback.ts'

export interface Undoing {
  edits: Edit[]
  /** With any of these, the revision cannot be undone whole. */
  obstacles: { object: string; message: string }[]
  notes: Note[]
}

interface Undoer {
  manager: Manager
  takeOver?: boolean
}

export const approvalsIn = (object?: Stored): Approval[] | undefined =>
  object?.kind === 'ToolCatalog' ? object.spec?.approved : undefined

/** Not what Toolplane records on it, such as its expiry or its claim. */
const stated = (object?: Stored) => object && declared(object)
const isSame = (one?: Stored, other?: Stored): boolean => stringify(stated(one)) === stringify(stated(other))

function changedSince(current: Stored | undefined, after: Stored | undefined): string {
  if (!current) return 'has been deleted since'
  return `was ${after ? 'changed' : 'created again'} in revision ${current.revision}`
}

function obstacleTo({ before, after }: Change, current: Stored | undefined, { manager, takeOver }: Undoer) {
  if (!isSame(current, after)) return changedSince(current, after)
  if (before?.withdrawn) return 'was invalid before it'
  const holder = (current ?? before)?.manager
  const endsRequested = holder === 'request' && !before
  if (holder === manager || takeOver || endsRequested) return undefined
  return `is managed by ${holder}; change it there, or take it over`
}

/** The changes of a revision that a person can take back. */
export const isUndoable = ({ kind, before, after }: Change): boolean =>
  isKind(kind)
    ? !isSame(before, after)
    : !!approvalsIn(before) && !isEqual(approvalsIn(before), approvalsIn(after))

/** The edits that take back one revision, and leave all that came later. */
export function undoing(world: World, { number, changes }: Revision, undoer: Undoer): Undoing {
  const { edits, obstacles, notes }: Undoing = { edits: [], obstacles: [], notes: [] }
  const object = (ref: ObjectRef, message: string) => obstacles.push({ object: describeRef(ref), message })
  const leave = (ref: ObjectRef, reason: string) =>
    notes.push({ code: 'left-alone', message: `${describeRef(ref)} is left alone: ${reason}` })

  function undoApprovals(change: Change, current?: Stored): void {
    const [before = [], after, now] = [change.before, change.after, current].map(approvalsIn)
    if (isEqual(now, before)) return
    if (isEqual(now, after)) edits.push(...restoreApprovals(world, new Map([[keyOf(change), before]])))
    else object(change, 'has had its approvals changed since')
  }

  function undoObject(change: Change, current?: Stored): void {
    const { before } = change
    if (isSame(current, before)) return
    if (!current && before?.manager === 'request') return void leave(change, 'it takes a new request')
    const obstacle = obstacleTo(change, current, undoer)
    if (obstacle) object(change, obstacle)
    else edits.push({ ref: refOf(change), object: stated(before) })
  }

  for (const change of changes) {
    const undo = isKind(change.kind) ? undoObject : undoApprovals
    if (isUndoable(change)) undo(change, world.objects.find(change))
    else if (!isKind(change.kind) && change.kind !== 'ToolCatalog') leave(change, 'it is no manifest')
  }

  // A deleted route takes its parts along, though this revision did not make them all.
  const edited = new Set(edits.map(({ ref }) => describeRef(ref)))
  const deletedRoutes = edits.filter((edit) => edit.ref.kind === 'ToolRoute' && !edit.object)
  for (const { ref } of deletedRoutes) {
    for (const part of partsOfRoute(world.objects, ref)) {
      if (edited.has(describeRef(part))) continue
      if (part.revision > number) object(part, `of revision ${part.revision} needs ${describeRef(ref)}`)
      else if (part.manager === undoer.manager) edits.push({ ref: refOf(part), object: stated(part) })
    }
  }
  return { edits, obstacles, notes }
}
