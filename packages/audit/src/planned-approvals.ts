import type { Note } from '@toolplane/api'
import type { Approval, Edit, World } from '@toolplane/model'
import { approvalsOf, type Change, entryKey, entryLabel, keyOf, ofKind, someOf } from '@toolplane/model'
import { uniq } from 'es-toolkit'
import { mayGrant } from './access-change.ts'

/** The names of the definitions that a write approves on one pinned route, and of those whose approval it ends. */
export interface ApprovalChange {
  route: string
  added: string[]
  removed: string[]
}

const digitsShown = 12

function lacking(approvals: Approval[] = [], others: Approval[] = []): string[] {
  const digests = new Map(others.map((other) => [entryKey(other), other.digest]))
  return approvals.flatMap((one) => {
    const other = digests.get(entryKey(one))
    if (other === one.digest) return []
    return other ? `${entryLabel(one)} version ${one.digest.slice(0, digitsShown)}` : entryLabel(one)
  })
}

export const approvalChanges = (before: World, after: World, changes: Change[]): ApprovalChange[] =>
  changes.flatMap((change) => {
    if (change.kind !== 'ToolCatalog') return []
    const route = keyOf(change)
    const [had, has] = [approvalsOf(before, route), approvalsOf(after, route)]
    const [added, removed] = [lacking(has, had), lacking(had, has)]
    // An empty list where there was none is a change too: the first catalog will no longer be approved.
    return has && (!had || added.length + removed.length > 0) ? { route, added, removed } : []
  })

/** The pinned routes that these changes leave waiting for a first catalog. */
function approvingLater(after: World, changes: Change[]): string[] {
  const routes = changes.filter(({ kind }) => kind === 'ToolRoute' || kind === 'RoutePolicy').map(keyOf)
  return uniq(routes).filter(
    (route) => after.objects.get('RoutePolicy', route)?.spec?.pinTools && !approvalsOf(after, route),
  )
}

/** A catalog looks the same whether the server has no prompts or failed to list them. */
const pinnedWithoutPrompts = (before: World, after: World, approvals: ApprovalChange[]): string[] =>
  approvals.flatMap(({ route }) => {
    const [was, is] = [before, after].map((world) => world.route(route)?.served)
    const starts = is?.pinTools && !was?.pinTools && mayGrant(before, route)
    return starts && ofKind(after.content(is), 'prompt').length === 0 ? route : []
  })

const statingOthers = (after: World, edits: Edit[]): string[] =>
  edits.flatMap(({ ref, statedApprovals: stated }) => {
    const held = stated && approvalsOf(after, keyOf(ref))
    return held && lacking(held, stated).length + lacking(stated, held).length > 0 ? keyOf(ref) : []
  })

/** What a write approves, now or later, what it may hide, and the approvals that it states to no effect. */
export function* approvalNotes(
  { before, after }: { before: World; after: World },
  edits: Edit[],
  changes: Change[],
  approvals: ApprovalChange[],
): Generator<Note> {
  const approved = approvals.flatMap(({ route, added }) =>
    added.length > 0 ? `${route} (${someOf(added)})` : [],
  )
  if (approved.length > 0)
    yield { code: 'unlisted-gain', message: `this approves definitions on ${someOf(approved)}` }
  const later = approvingLater(after, changes)
  if (later.length > 0)
    yield {
      code: 'unlisted-gain',
      message: `this approves, unseen, every tool in the first catalog of ${someOf(later)}; to review them first, give the RoutePolicy status: {approved: []}`,
    }
  const promptless = pinnedWithoutPrompts(before, after, approvals)
  if (promptless.length > 0)
    yield {
      code: 'unlisted-loss',
      message: `on ${someOf(promptless)}, the catalog holds no prompts, so any that the server has will be hidden until approved`,
    }
  const others = statingOthers(after, edits)
  if (others.length > 0)
    yield {
      code: 'left-alone',
      message: `the approvals of ${someOf(others)} stay as they are, though status.approved states others; it counts only when pinning starts`,
    }
}
