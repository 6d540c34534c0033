import { and, between, eq, notInArray, sql } from 'drizzle-orm'
import type { Queries } from '../database.ts'
import { changes } from '../schema/history.ts'
import { webhookCursors as cursors } from '../schema/webhook-cursors.ts'
import { readLogPosition } from './decisions-follow.ts'
import { readHead } from './head.ts'

export { webhookTopics } from '../schema/webhook-cursors.ts'

export type Cursor = typeof cursors.$inferSelect
export type Topic = Cursor['topic']
export type CursorKey = Pick<Cursor, 'webhook' | 'topic'>
/** A point in history or in the decision log. */
export type Place = Pick<Cursor, 'position' | 'revisionId' | 'part' | 'time'>

export async function readTopicEnd(db: Queries, topic: Topic): Promise<Place> {
  if (topic === 'decisions')
    return { position: await readLogPosition(db), revisionId: null, part: 0, time: new Date() }
  const { revision, revisionId, time } = await readHead(db)
  return { position: revision, revisionId, part: 0, time }
}

/**
 * Takes the cursor from any earlier sender. A new one begins at `first`. Read `end` before this, and send nothing past
 * it: a restored database that has this claim then has all that was sent under it, and any other refuses the move.
 */
export async function claimCursor(db: Queries, key: CursorKey, first: Place, end: Place): Promise<Cursor> {
  const caughtUp = eq(cursors.position, end.position)
  const [cursor] = await db
    .insert(cursors)
    .values({ ...key, position: first.position, revisionId: first.revisionId })
    .onConflictDoUpdate({
      target: [cursors.webhook, cursors.topic],
      set: {
        claim: sql`excluded.claim`,
        wanted: true,
        time: sql`case when ${caughtUp} then now() else ${cursors.time} end`,
        problem: sql`case when not ${caughtUp} then ${cursors.problem} end`,
      },
    })
    .returning()
  return cursor as Cursor
}

/** Throws if the claim has ended, by a restore or by another sender. */
export async function moveCursor(db: Queries, { claim }: Cursor, to: Place, missed = 0): Promise<void> {
  const moved = await db
    .update(cursors)
    .set({
      ...to,
      // Decisions are stored late and out of turn, and a bridge's clock may be ahead.
      time: sql`least(now(), greatest(${cursors.time}, ${to.time.toISOString()}))`,
      problem: null,
      missed: sql`${cursors.missed} + ${missed}`,
    })
    .where(eq(cursors.claim, claim))
    .returning({ claim: cursors.claim })
  if (moved.length === 0) throw new Error("the webhook's cursor was taken over or restored")
}

export async function noteProblem(db: Queries, { claim }: Cursor, problem: string): Promise<void> {
  await db.update(cursors).set({ problem }).where(eq(cursors.claim, claim))
}

export async function wantOnlyCursors(db: Queries, keys: CursorKey[]): Promise<void> {
  const wanted = keys.map(({ webhook, topic }) => `${webhook} ${topic}`)
  await db
    .update(cursors)
    .set({ wanted: false })
    .where(
      and(eq(cursors.wanted, true), notInArray(sql`${cursors.webhook} || ' ' || ${cursors.topic}`, wanted)),
    )
}

/** Few revisions do, and this spares reading the others whole. */
export async function changesRequests(db: Queries, after: number, through: number): Promise<boolean> {
  const found = await db
    .select({ revision: changes.revision })
    .from(changes)
    .where(and(eq(changes.kind, 'AccessRequest'), between(changes.revision, after + 1, through)))
    .limit(1)
  return found.length > 0
}

export interface WebhookState extends CursorKey, Pick<Cursor, 'problem' | 'missed'> {
  /** For how long it has had something to send. */
  lagSeconds: number
}

export async function readWebhookStates(db: Queries): Promise<WebhookState[]> {
  const { webhook, topic, position, problem, missed } = cursors
  const age = sql`greatest(0, extract(epoch from now() - ${cursors.time}))`.mapWith(Number)
  const rows = await db
    .select({ webhook, topic, position, problem, missed, age })
    .from(cursors)
    .where(eq(cursors.wanted, true))
    .orderBy(webhook, topic)
  if (rows.length === 0) return []
  const [history, log] = await Promise.all([readTopicEnd(db, 'changes'), readTopicEnd(db, 'decisions')])
  return rows.map(({ position, age, ...row }) => ({
    ...row,
    lagSeconds: position < (row.topic === 'decisions' ? log : history).position ? age : 0,
  }))
}
