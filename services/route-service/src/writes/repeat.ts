import type { Note, PlanResult } from '@toolplane/api'
import type { Change } from '@toolplane/model'
import { inSteps } from '@toolplane/service-kit/in-steps'
import { readRevisions } from '@toolplane/store'
import { revisionsAfter } from '@toolplane/store/queries/revisions-after'
import { findWriteKey } from '@toolplane/store/queries/write-keys'
import type { Context } from '../context.ts'
import { ApiProblem, notFound } from '../http/problems.ts'
import { accountOf, listChanges } from './account.ts'
import { lookingAhead, worldBefore } from './both-worlds.ts'
import { onStillWorld } from './on-still-world.ts'
import type { Committed, Decided, WriteRequest } from './requested.ts'

/** For a revision that too many others have followed. */
async function changesAlone(revision: number, changes: Change[]): Promise<Omit<PlanResult, 'revision'>> {
  const message = `this was stored earlier, as revision ${revision}; its gains, losses and warnings are not listed again`
  const warnings: Note[] = [{ code: 'repeated', message }]
  const access = { gained: [], lost: [], truncated: true as const }
  return { changes: await inSteps(listChanges(changes, [])), skipped: [], access, warnings }
}

/** No answer is stored, since a replica may die before it has one. It is worked out again from history. */
async function accountAgain(context: Context, request: WriteRequest, revision: number, decided: Decided) {
  const world = await context.follower.catchUp()
  const through = world.revision
  const meanwhile: Change[][] = []
  const stopNoting = context.onRevision(({ changes }) => meanwhile.push(changes))
  try {
    const later = (await revisionsAfter(context.database.db, { number: revision }, through)) ?? []
    if (revision + later.length < through) return changesAlone(revision, decided.changes)
    const account = await onStillWorld(world, function* (still) {
      const since = [decided.changes, ...later.map(({ changes }) => changes), ...meanwhile].flat()
      const before = yield* worldBefore(still, revision, since)
      return yield* accountOf(context, request, decided, yield* lookingAhead(before, decided.changes))
    })
    return await account()
  } finally {
    stopNoting()
  }
}

/** The write that an earlier request with the same Idempotency-Key stored, on whichever replica. */
export async function earlierWrite(
  context: Context,
  request: WriteRequest,
  asked: Pick<Decided, 'edits' | 'doubts'>,
): Promise<Committed | undefined> {
  const { db } = context.database
  const { writeKey } = request.principal
  const used = writeKey && (await findWriteKey(db, writeKey))
  if (!used) return undefined
  const { revision } = used
  if (used.digest !== writeKey.digest)
    throw new ApiProblem(
      422,
      'key-reused',
      `this Idempotency-Key made revision ${revision} for another request; send a new key`,
    )
  const [stored] = await readRevisions(db, revision - 1, 1)
  if (!stored) throw notFound(`revision ${revision}`)
  await context.follower.catchUp()
  const decided = { ...asked, changes: stored.changes, now: stored.time }
  return { revision, decided, account: () => accountAgain(context, request, revision, decided) }
}
