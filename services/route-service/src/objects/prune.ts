import type { Note } from '@toolplane/api'
import {
  atOnce,
  type Change,
  describeRef,
  isKind,
  type Manager,
  refOf,
  type Stored,
  someOf,
  traitsOf,
  type World,
} from '@toolplane/model'
import { partition } from 'es-toolkit'
import type { Principal } from '../http/authenticate.ts'
import { ApiProblem } from '../http/problems.ts'
import { Rights } from '../http/rights.ts'
import { lookingAhead } from '../writes/both-worlds.ts'
import type { RequestedEdit } from '../writes/requested.ts'

export interface Pruning {
  prune?: string[]
  pruneCluster?: boolean
}

/** Of the manager's objects that the edits do not name, those to delete, and those of the cluster that stay. */
export function pruned(
  world: World,
  { prune = [], pruneCluster }: Pruning,
  manager: Manager,
  edits: RequestedEdit[],
): { deletions: RequestedEdit[]; left: Stored[] } {
  const within = new Set([...prune, ''])
  const named = new Set(edits.map(({ ref }) => describeRef(ref)))
  const absent = world.objects
    .everything()
    .filter((one) => within.has(one.namespace) && isKind(one.kind) && one.manager === manager)
    .filter((one) => !named.has(describeRef(one)))
  // An incident's Block is in no directory, and leaving one out must never let anyone back in.
  const [left, going] = partition(
    absent,
    ({ kind, namespace }) => traitsOf(kind).sticky || !(namespace || pruneCluster),
  )
  return { deletions: going.map((one) => ({ ref: refOf(one) })), left }
}

export function* leftNotes(left: Stored[]): Generator<Note> {
  const [blocks, others] = partition(left, ({ kind }) => traitsOf(kind).sticky === true)
  const remedies: [Stored[], string][] = [
    [others, 'they stay in force until --prune-cluster (pruneCluster=true) deletes them'],
    [blocks, 'no prune lifts a Block, so unblock or delete what should end'],
  ]
  for (const [objects, remedy] of remedies) {
    const names = someOf(objects.map(describeRef).sort())
    if (names)
      yield { code: 'left-alone', message: `not in the manifests, and not pruned: ${names}; ${remedy}` }
  }
}

/** Its sender could not undo such a write. */
export function refuseOwnRolePruned(principal: Principal, world: World, changes: Change[]): void {
  const ofCluster = changes.filter(({ namespace }) => namespace === '')
  if (new Rights(principal, atOnce(lookingAhead(world, ofCluster)).after).can('admin')) return
  throw new ApiProblem(
    409,
    'own-role',
    `after this prune ${principal.actor} would no longer be a cluster admin; add the ClusterRoleGrant, and any Team that it goes through, to the manifests, or delete it by name`,
  )
}
