import { type Change, describeRef, splitKey, World } from '@toolplane/model'
import type { Note } from '@toolplane/model/api/access'
import type { PlanResult } from '@toolplane/model/api/plans'
import { accessChange } from '@toolplane/model/audit/access-change'
import { diffOf } from '@toolplane/model/audit/diff'
import { bearingOnAccess } from '@toolplane/model/audit/inert'
import { fewNotes } from '@toolplane/model/audit/notes'
import { planWarnings } from '@toolplane/model/audit/plan-warnings'
import { subjectsOf } from '@toolplane/model/state/terms'
import { subjectsSeen } from '@toolplane/store/queries/decisions'
import { difference, uniq } from 'es-toolkit'
import type { Context } from '../context.ts'
import { Rights } from './rights.ts'
import { type RequestedEdit, summarise, type WriteRequest, write } from './write.ts'

async function unseenSubjects({ database, follower }: Context, changes: Change[]): Promise<Note[]> {
  const added = changes
    .filter(({ kind }) => kind !== 'RoleGrant' && kind !== 'ClusterRoleGrant')
    .flatMap(({ before, after }) => difference(subjectsOf(after), subjectsOf(before)))
  const { objects } = follower.world
  const isGranted = (group: string) =>
    objects.naming('ToolGrant', group).size + objects.naming('AgentGrant', group).size > 0
  // A group enters the log only once a grant names it.
  const subjects = uniq(added).filter((subject) =>
    subject.startsWith('group:')
      ? isGranted(subject)
      : /^(user:(?!\*$)|service_account:|agent:)/.test(subject),
  )
  const seen = await subjectsSeen(database.db, subjects)
  return subjects
    .filter((subject) => !seen.has(subject))
    .map((subject) => ({
      code: 'unseen-subject',
      message: `no decision in the log names ${subject}; check its spelling`,
    }))
}

/** A write, or a dry run of one, with who gains and loses what by it. */
export async function plannedWrite(
  context: Context,
  request: WriteRequest,
  editsOf: (world: World) => RequestedEdit[],
  bulk = false,
): Promise<PlanResult> {
  const { dryRun } = request.query
  const rights = new Rights(request.principal, context.follower.world)
  let access: PlanResult['access'] = { gained: [], lost: [] }
  let warnings: Note[] = []
  function inspect(before: World, planned: Change[], now: Date): void {
    const after = new World(before)
    const effect = after.apply(before.revision + 1, dryRun ? planned : bearingOnAccess(before, planned))
    const visible = (route: string) => rights.can('viewer', splitKey(route).namespace)
    const trial = { before, after, effect, now: now.getTime(), visible }
    access = accessChange(trial)
    if (dryRun) warnings = planWarnings(trial)
  }
  const { revision, changes } = await write(context, request, editsOf, { bulk, inspect })
  if (!dryRun) return { revision, changes: summarise(changes), skipped: [], access, warnings }

  // The log spans every namespace, so only those who may read all of it learn whom it has seen.
  const unseen = rights.can('viewer') ? await unseenSubjects(context, changes) : []
  const diffs = new Map(changes.map((change) => [describeRef(change), diffOf(change)]))
  const detailed = summarise(changes).map((one) => ({
    ...one,
    diff: diffs.get(describeRef({ ...one, namespace: one.namespace ?? '' })),
  }))
  return { revision, changes: detailed, skipped: [], access, warnings: fewNotes([...warnings, ...unseen]) }
}
