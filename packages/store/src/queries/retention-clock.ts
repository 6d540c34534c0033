import { sql } from 'drizzle-orm'
import { type Queries, rowsOf } from '../database.ts'
import { readClock } from './clock.ts'

// Above 1, so that it makes up for the time in which nothing ran.
const fastestRate = 2

/**
 * The time that retention goes by. Deleting cannot be undone, so it follows the clocks only as fast as time has been
 * seen to pass: `elapsedMs` since the last call, by a timer that no one can set. It follows them back a day at a time,
 * so a clock that is years behind for a moment does not hold retention up for years.
 */
export async function advanceRetentionClock(db: Queries, elapsedMs: number, days: number): Promise<Date> {
  const { now } = await readClock(db)
  const [row] = await rowsOf<{ time: number }>(
    db,
    sql`insert into decision_head as head (retention_time) values (to_timestamp(${now / 1000}))
        on conflict ("only") do update set retention_time = least(
          greatest(excluded.retention_time, head.retention_time - interval '1 day'),
          -- Before there is one, the last trim tells what time it was.
          coalesce(head.retention_time, head.trimmed_before + ${days} * interval '24 hours' + interval '1 hour')
            + ${elapsedMs * fastestRate} * interval '1 millisecond')
        returning date_part('epoch', retention_time) * 1000 as time`,
  )
  // A trim under a fast clock may have left the log's reach in the future.
  await db.execute(sql`
    update decision_head set trimmed_before = least(trimmed_before,
      (select to_timestamp(min(day) * 86400.0) from decision_days), (select time from old_decisions order by time nulls first limit 1))
    where trimmed_before > to_timestamp(${now / 1000})`)
  return new Date(Math.min(now, row?.time ?? 0))
}
