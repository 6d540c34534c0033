import { isNotNull, sql } from 'drizzle-orm'
import { type Queries, rowsOf } from '../database.ts'
import { head } from '../schema/history.ts'

export type Head = typeof head.$inferSelect

function only([row]: Head[]): Head {
  if (!row) throw new Error('the head table has lost its row')
  return row
}

export const readHead = async (db: Queries): Promise<Head> => only(await db.select().from(head))

// It frees the locks of a transaction whose replica has frozen. A session may have set a limit of its own.
const idleLimit = (seconds = 10) => sql`set_config('idle_in_transaction_session_timeout',
  coalesce(current_setting('toolplane.idle_limit', true), ${`${seconds}s`}), true)`

export const limitIdleTime = (tx: Queries, seconds?: number): Promise<unknown> =>
  tx.execute(sql`select ${idleLimit(seconds)}`)

/** Holds off other writers until the transaction ends. */
export const lockHead = async (tx: Queries): Promise<Head> =>
  only(await tx.select().from(head).where(isNotNull(idleLimit())).for('update'))

const urgency = sql`hashtext('toolplane urgent write')`

/** Asks whoever holds the head, on any replica, to give way. The request ends with the transaction. */
export const askForWay = (tx: Queries): Promise<unknown> =>
  tx.execute(sql`select ${idleLimit()}, pg_advisory_xact_lock_shared(${urgency})`)

export async function isWayAsked(tx: Queries): Promise<boolean> {
  const askers = await rowsOf(
    tx,
    sql`select from pg_locks where locktype = 'advisory' and objid = ${urgency}::oid
          and database = (select oid from pg_database where datname = current_database())`,
  )
  return askers.length > 0
}
