import { setTimeout as sleep } from 'node:timers/promises'
import { sql } from 'drizzle-orm'
import { difference } from 'es-toolkit'
import type { Queries } from '../database.ts'
import { dayMs, readDays } from './decision-rows.ts'

const tableOf = (day: number) =>
  `decisions_${new Date(day * dayMs).toISOString().split('T')[0]?.replace(/\D/g, '_')}`

/** One statement and so one transaction, also behind a pooler. Replicas take turns. */
const changeTables = (db: Queries, steps: string) =>
  db.execute(
    sql.raw(
      `do $$ begin perform pg_advisory_xact_lock(hashtext('toolplane decision days')); ${steps} end $$`,
    ),
  )

/** Attaching a table, unlike creating a partition, holds up no one who reads or writes the others. */
export async function addDays(db: Queries, days: number[]): Promise<void> {
  for (const day of difference(days, await readDays(db))) {
    const table = tableOf(day)
    await changeTables(
      db,
      `if not exists (select from decision_days where day = ${day}) then
         create table ${table} (like decisions, primary key (id));
         alter table decisions attach partition ${table} for values from (${day}) to (${day + 1});
         insert into decision_days (day) values (${day});
       end if;`,
    )
  }
}

const lockNotAvailable = '55P03'

/** All who use the log queue behind a drop, so it gives way to a long reader, such as a backup, and tries again. */
export async function dropWhenFree(db: Queries, steps: string, signal?: AbortSignal): Promise<void> {
  for (let waitMs = 200; ; waitMs = Math.min(2 * waitMs, 60_000)) {
    try {
      return void (await changeTables(db, `set local lock_timeout = '100ms'; ${steps}`))
    } catch (error) {
      if ((error as { cause?: { code?: string } }).cause?.code !== lockNotAvailable) throw error
    }
    await sleep(waitMs, undefined, { signal })
  }
}

export const dropDay = (db: Queries, day: number, signal?: AbortSignal): Promise<void> =>
  dropWhenFree(
    db,
    `drop table if exists ${tableOf(day)}; delete from decision_days where day = ${day};`,
    signal,
  )
