import { and, eq } from 'drizzle-orm'
import type { Queries } from '../database.ts'
import { writeKeys } from '../schema/write-keys.ts'

type UsedKey = typeof writeKeys.$inferSelect
export type WriteKey = Omit<UsedKey, 'revision'>

/** Throws if the key has made a revision already, so that the transaction makes no second one. */
export async function spendWriteKey(tx: Queries, key: WriteKey, revision: number): Promise<void> {
  const spent = await tx
    .insert(writeKeys)
    .values({ ...key, revision })
    .onConflictDoNothing()
    .returning()
  if (spent.length === 0) throw new Error('the Idempotency-Key is spent')
}

export async function findWriteKey(
  db: Queries,
  { actor, key }: Pick<WriteKey, 'actor' | 'key'>,
): Promise<UsedKey | undefined> {
  const [used] = await db
    .select()
    .from(writeKeys)
    .where(and(eq(writeKeys.actor, actor), eq(writeKeys.key, key)))
  return used
}
