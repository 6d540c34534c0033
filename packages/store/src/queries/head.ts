import { sql } from 'drizzle-orm'
import type { Queries } from '../database.ts'
import { head } from '../schema/history.ts'

export type Head = typeof head.$inferSelect

function only([row]: Head[]): Head {
  if (!row) throw new Error('the head table has lost its row')
  return row
}

export const readHead = async (db: Queries): Promise<Head> => only(await db.select().from(head))

/** For a transaction whose lock others need: it frees them from a replica that has frozen. */
export const limitIdleTime = (tx: Queries): Promise<unknown> =>
  tx.execute(sql`set local idle_in_transaction_session_timeout = '10s'`)

/** Holds off other writers until the transaction ends. */
export async function lockHead(tx: Queries): Promise<Head> {
  await limitIdleTime(tx)
  return only(await tx.select().from(head).for('update'))
}
