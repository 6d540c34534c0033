import type { PlanResult } from '@toolplane/api'
import {
  type ApprovalChange,
  accessChangeInSteps,
  approvalChanges,
  approvalNotes,
  boundsInSteps,
  diffOf,
  fewNotes,
  groupAlike,
  planWarningsInSteps,
} from '@toolplane/audit'
import {
  actionOf,
  type Change,
  describeRef,
  isDeclaredChange,
  isKind,
  type Steps,
  splitKey,
} from '@toolplane/model'
import { inSteps } from '@toolplane/service-kit/in-steps'
import { uniqBy } from 'es-toolkit'
import type { Context } from '../context.ts'
import { Rights } from '../http/rights.ts'
import type { BothWorlds } from './both-worlds.ts'
import { ownBlock } from './own-block.ts'
import type { Decided, WriteRequest } from './requested.ts'
import { addedSubjects, unknownIssuers, unrecognisedAgents, unseenSubjects } from './subject-warnings.ts'
import { toolsetChanges } from './toolset-changes.ts'

type ListedChange = PlanResult['changes'][number]

/** A route's approvals are shown as its policy's `status.approved`, which is where an export has them. */
export function* listChanges(
  changes: Change[],
  approvals: ApprovalChange[],
  withDiffs = false,
): Steps<ListedChange[]> {
  const listed = new Map<string, ListedChange>()
  for (const change of changes) {
    const { kind, namespace, name } = change
    if (!isKind(kind) || !isDeclaredChange(change)) continue
    const diff = withDiffs ? diffOf(change) : undefined
    listed.set(describeRef(change), {
      kind,
      namespace: namespace || undefined,
      name,
      action: actionOf(change),
      diff,
    })
    yield
  }
  for (const { route, added, removed } of approvals) {
    const policy = { kind: 'RoutePolicy', ...splitKey(route) } as const
    const entry = listed.get(describeRef(policy)) ?? { ...policy, action: 'update' }
    if (withDiffs) entry.diff = [...(entry.diff ?? []), { field: 'status.approved', added, removed }]
    listed.set(describeRef(policy), entry)
  }
  return [...listed.values()]
}

/**
 * What a write changes, who gains and loses by it, and its warnings: the same for a dry run and a commit.
 * The worlds hold only until the next revision, so the part that waits for Postgres is returned, to be called afterwards.
 */
export function* accountOf(
  context: Context,
  { principal, query }: WriteRequest,
  { edits, changes, now, doubts }: Decided,
  worlds: BothWorlds,
  rights = new Rights(principal, worlds.before),
): Steps<() => Promise<Omit<PlanResult, 'revision'>>> {
  const { before, after } = worlds
  const visible = (route: string) => rights.can('viewer', splitKey(route).namespace)
  const trial = { ...worlds, now: now.getTime(), visible }
  const bounds = yield* boundsInSteps(trial)
  const access = yield* accessChangeInSteps(trial, bounds)
  yield
  const approvals = approvalChanges(before, after, changes)
  // The roles are those that the write found, but its routes may be the writer's first on a gateway.
  const later = new Rights(principal, after)
  const knows = (key: string) => rights.knowsToolset(key) || later.knowsToolset(key)
  const { toolsets, warnings: aboutToolsets } = toolsetChanges(worlds, { route: visible, toolset: knows })
  const warnings = [
    ...aboutToolsets,
    ...approvalNotes(worlds, edits, changes, approvals),
    ...(yield* unrecognisedAgents(context, trial)),
    ...(rights.can('viewer') ? unknownIssuers(context, after, changes) : []),
  ]
  yield
  const aboutPlan = yield* planWarningsInSteps(trial, bounds, access)
  const foremost = [...ownBlock(principal, worlds), ...doubts]
  // The log spans every namespace, so only those who may read all of it learn whom it has seen.
  const added = rights.can('viewer') ? addedSubjects(before, changes) : []
  // A plan should read the same on a busy machine, but one that comes before a Block must not delay it.
  const canWait = !!query.dryRun && !changes.some(({ kind }) => kind === 'Block')
  return async () => ({
    changes: await inSteps(listChanges(changes, approvals, query.dryRun)),
    skipped: [],
    access,
    toolsets,
    warnings: uniqBy(
      [
        ...foremost,
        ...fewNotes(
          groupAlike([...warnings, ...aboutPlan, ...(await unseenSubjects(context, added, canWait))]),
        ),
      ],
      ({ message }) => message,
    ),
  })
}
