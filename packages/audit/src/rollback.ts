import type { Note } from '@toolplane/api'
import {
  type Approval,
  type Declared,
  describeRef,
  type Edit,
  emptyCatalog,
  endOf,
  expiresAtOf,
  isKind,
  type Manager,
  parseSubject,
  refOf,
  type Stored,
  someOf,
  splitKey,
  subjectsOf,
  traitsOf,
  type World,
} from '@toolplane/model'
import { pick, uniq } from 'es-toolkit'
import { diffOf } from './diff.ts'

/** One object, at the revision to return to and now. At least one of the two exists. */
export interface Versions {
  past?: Stored
  current?: Stored
}

export const declared = (object: Stored) =>
  pick(object, ['kind', 'namespace', 'name', 'labels', 'annotations', 'spec', 'url']) as Declared

const endedAt = (object: Stored | undefined, now: Date): string | undefined =>
  endOf(object) <= now.getTime() ? `it expired at ${expiresAtOf(object)}` : undefined

function reasonToLeave({ past, current }: Versions, manager: Manager, now: Date, takeOver: boolean) {
  const { kind, manager: holder } = (current ?? past) as Stored
  if (traitsOf(kind).sticky) return `a rollback neither adds nor lifts a ${kind}`
  if (holder !== manager && !takeOver) return `${holder} manages it`
  if (past?.withdrawn) return 'it was invalid then'
  return current ? undefined : endedAt(past, now)
}

/** The edits that bring objects back to an earlier version, and a note for each that stays as it is. */
export function rollbackEdits(all: Versions[], manager: Manager, now: Date, takeOver = false) {
  const edits: Edit[] = []
  const notes: Note[] = []
  for (const versions of all) {
    const { past, current } = versions
    const either = past ?? current
    if (!either || !isKind(either.kind)) continue
    const [before, after] = [current, past].map((side) => side && (declared(side) as Stored))
    const same = past?.revision === current?.revision || diffOf({ before, after }).length === 0
    const reason = same ? undefined : reasonToLeave(versions, manager, now, takeOver)
    const ended = !same && !reason && endedAt(past, now)
    if (ended)
      notes.push({
        code: 'expired',
        message: `${describeRef(either)} goes back, but gives nothing: ${ended}`,
      })
    if (reason) notes.push({ code: 'left-alone', message: `${describeRef(either)} is left alone: ${reason}` })
    else if (!same) edits.push({ ref: refOf(either), object: after })
    // Stated again, so that it does not go along with a route that the rollback deletes.
    else if (current?.manager === manager) edits.push({ ref: refOf(either), object: before })
  }
  return { edits, notes }
}

/** A rollback of a route or a namespace reaches no Team, so its grants come back with today's members. */
export function teamsLeftAlone({ objects }: World, edits: Edit[], toRevision: number): Note[] {
  const changed = uniq(edits.flatMap(({ object }) => subjectsOf(object))).filter((subject) => {
    const { type, id: name = '' } = parseSubject(subject) ?? {}
    const team = type === 'team' ? objects.find({ kind: 'Team', namespace: '', name }) : undefined
    return !!team && team.revision > toRevision
  })
  const message = `the changes to ${someOf(changed)} since revision ${toRevision} stay, as no Team is in this scope; undo them to take them back`
  return changed.length > 0 ? [{ code: 'left-alone', message }] : []
}

/** The edits that give routes these approvals again. On a route that the write leaves unpinned they come to nothing. */
export const restoreApprovals = (world: World, approvals: Map<string, Approval[]>): Edit[] =>
  Array.from(approvals, ([route, approved]) => {
    const ref = { kind: 'ToolCatalog', ...splitKey(route) } as const
    const listed = world.objects.find(ref)?.spec ?? emptyCatalog
    return { ref, object: { ...ref, spec: { ...listed, approved } } }
  })
