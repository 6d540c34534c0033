import type { Note, PlanResult } from '@toolplane/api'
import type { SourceDocument } from '@toolplane/manifests'
import { type Change, changesInSteps, type Effect, type Role, type Steps, type World } from '@toolplane/model'
import { isDatabaseOutage } from '@toolplane/store'
import type { Context } from '../context.ts'
import { Rights } from '../http/rights.ts'
import { accountOf } from './account.ts'
import type { Written } from './block-spellings.ts'
import { lookingAhead, lookingBack } from './both-worlds.ts'
import { confirm } from './confirm.ts'
import { refuseStalePlan, withConflictsAsProblems } from './conflicts.ts'
import { keepAgents } from './keep-agents.ts'
import { keepHeaders } from './keep-headers.ts'
import { refuseMistyped } from './mistyped.ts'
import { onStillWorld } from './on-still-world.ts'
import { earlierWrite } from './repeat.ts'
import type { Committed, Decided, RequestedEdit, WriteRequest } from './requested.ts'
import { resumePins } from './resume-pins.ts'
import { withinRouteBudgets } from './route-budgets.ts'
import { withSoundIssuers } from './sound-issuers.ts'
import { isUrgent, refuseGivingBack } from './urgent.ts'
import { withoutNewKeys } from './url-keys.ts'
import { viewersWorld } from './viewers-world.ts'
import { requireChanges, requireReach, requireRole } from './write-rights.ts'
import { type Author, manyChanges } from './writer.ts'

/** What an endpoint wants written. Its functions see the newest world while other writers wait, and may throw. */
export interface Intent {
  /** What it takes besides the right to change each object. */
  role?: [role: Role, namespace: string]
  /** Its dry run takes only the right to read what it would change. */
  viewersMayPlan?: boolean
  /** The edits that the request itself holds. */
  stated?: RequestedEdit[]
  /** Their text, where a person wrote it and may have slipped. */
  typed?: { documents: SourceDocument[]; manifests: Written[] }
  /** All of its edits, where they depend on the world. */
  edits?(world: World, stated: RequestedEdit[], now: Date): RequestedEdit[]
  /** Its changes to what no manifest declares, such as catalogs. It judges the right to them itself. */
  ownChanges?(world: World, now: Date): Change[]
  /** For the history, where that depends on the changes. */
  reason?(): string
  /** Has the last look at the changes. */
  check?(world: World, changes: Change[]): void
  /** Is told the changes that the answer is about. For a request that is sent again, they are the first one's. */
  report?(changes: Change[]): void
  /** May take seconds, and so gives way to other writes. */
  bulk?: boolean
  /** No one reads its changes, gains and warnings, so its answer leaves them empty. */
  unread?: boolean
}

/** Every write that a user or a cluster asks for goes through here, and becomes one revision or none. */
export async function write(context: Context, request: WriteRequest, intent: Intent): Promise<PlanResult> {
  const { follower, writer, settings } = context
  const { principal, query } = request
  const { manager, actor, traceparent, writeKey } = principal
  const rights = new Rights(principal, follower.world)

  // 1. Rights come first, so that no other refusal tells a stranger anything.
  const planning = !!query.dryRun && !!intent.viewersMayPlan
  function requireRights(edits: RequestedEdit[]): void {
    if (intent.role) rights.require(...intent.role)
    if (query.takeOver) requireRole(rights, ['admin', '', 'taking objects over'], planning)
    for (const { ref } of edits) requireReach(rights, ref, planning)
  }
  requireRights(intent.stated ?? [])

  // 2. The checks that ask Postgres, before other writers are held up.
  let screened: Note[] = []
  let stated = intent.stated ?? []
  async function screen(): Promise<void> {
    if (intent.typed) screened = await refuseMistyped(context, rights, intent.typed)
    const mayWrite = (namespace: string) => rights.can('editor', namespace)
    stated = await resumePins(context, await withoutNewKeys(context, stated, manager, mayWrite))
  }

  // 3. The changes, from one world that stands still. A role may have been taken away meanwhile.
  function* decide(world: World, now: Date): Steps<Decided> {
    // It may start again, on a world of which the last attempt's doubts are not true.
    const doubts = [...screened]
    requireRights(stated)
    const wanted = intent.edits?.(world, stated, now) ?? stated
    const own = intent.ownChanges?.(world, now) ?? []
    if (wanted !== stated) requireRights(wanted)
    refuseStalePlan(world, wanted, own, query.plannedAt)
    const affordable = yield* withinRouteBudgets(world, wanted, manager, now)
    const edits = withSoundIssuers(world, affordable, settings, principal)
    function* changesFor(edits: RequestedEdit[]): Steps<Change[]> {
      const asking = { edits, manager, takeOver: query.takeOver }
      const asked = yield* withConflictsAsProblems(changesInSteps(world, asking, now))
      doubts.push(...requireChanges(rights, world, { changes: asked, edits, planning }))
      yield
      return keepAgents(world, asking, asked, now)
    }
    const changes = [...(yield* keepHeaders(world, rights, { edits, manager }, changesFor)), ...own]
    intent.check?.(world, changes)
    return { edits, changes, now, doubts }
  }

  // 4. A dry run tries them on a fork of the world, and ends with what they would gain and lose.
  if (query.dryRun) {
    await screen()
    const { revision, account } = await onStillWorld(await follower.catchUp(), function* (world) {
      const decided = yield* decide(world, new Date())
      intent.report?.(decided.changes)
      const seen = viewersWorld(rights, world, decided.changes, decided.now.getTime())
      decided.doubts.push(...seen.notes)
      const worlds = yield* lookingAhead(seen.world, decided.changes)
      return {
        revision: world.revision,
        account: yield* accountOf(context, request, decided, worlds, rights),
      }
    })
    return { revision, ...(await account()) }
  }

  // 5. The commit. Other replicas may write again before this one hears that it has ended.
  let stopNoting = () => {}
  async function commit(): Promise<Committed> {
    await screen()
    let decided!: Decided
    const overtaking: Effect[] = []
    const since: Effect[] = []
    const urgent = isUrgent(follower.world, stated)
    const mayBeOvertaken = intent.bulk || (!urgent && writer.isInBulk())
    // What was stored before this request must not seem to have overtaken it.
    if (mayBeOvertaken) await follower.catchUp()
    stopNoting = context.onRevision((effect) => since.push(effect))
    const author: Author = { actor, traceparent, writeKey }
    // A bulk write that gave way starts again here.
    function* changesOf(world: World, now: Date): Steps<Change[]> {
      overtaking.push(...since.splice(0))
      decided = yield* decide(world, now)
      if (mayBeOvertaken) yield* refuseGivingBack(overtaking, decided.changes)
      author.reason = intent.reason?.() ?? query.reason
      return decided.changes
    }
    const revision = await writer.commit(author, changesOf, { bulk: intent.bulk, urgent })
    function* accounting(world: World) {
      const worlds = yield* lookingBack(world, revision, decided.changes, since)
      return yield* accountOf(context, request, decided, worlds)
    }
    return { revision, decided, account: async () => (await onStillWorld(follower.world, accounting))() }
  }

  try {
    // 6. A request that is sent again changes nothing, or is refused, at the latest for its key. The first answers it.
    const earlier = () => earlierWrite(context, request, { edits: stated, doubts: screened })
    const { revision, decided, account } = await commit().then(
      async (made) => (made.decided.changes.length === 0 && (await earlier())) || made,
      async (error) => (!isDatabaseOutage(error) && (await earlier())) || Promise.reject(error),
    )
    intent.report?.(decided.changes)
    const unread = async () => ({ changes: [], skipped: [], access: { gained: [], lost: [] }, warnings: [] })
    // 7. What it gained and lost, now that no writer waits for this.
    const answering: ReturnType<typeof account> = (intent.unread ? unread() : account()).finally(() => {
      stopNoting()
      context.largeAnswers.delete(answering)
    })
    if (decided.changes.length > manyChanges) context.largeAnswers.add(answering)
    // 8. The wait until it is enforced, if one was asked for.
    const [answer] = await Promise.all([answering, confirm(context, request, revision, decided)])
    return { revision, ...answer }
  } catch (error) {
    stopNoting()
    throw error
  }
}
