import type { DecisionBatch } from '@toolplane/model'
import { type SQL, sql } from 'drizzle-orm'
import { type Queries, rowsOf } from '../database.ts'
import { textArray } from './read-past.ts'

/** A bridge that runs sends a batch every second, if only an empty one. */
export const silenceMs = 5000

/** A silent bridge may be dead, or cut off and still deciding. No one can tell which, so its gap stays open for a day. */
export const endOfSilence = sql<Date>`greatest(through, clock_timestamp()) + interval '24 hours'`

const upTo = (made: SQL) => sql`int8multirange(int8range(0, ${made}))`

/** For the statement that stores a batch, after its `head`. Hearing from a bridge takes back the gap of its silence. */
export function noteProgress({ bridge, decisions, progress }: DecisionBatch): SQL | undefined {
  if (!progress) return undefined
  const { before, since, through, last = false } = progress
  const made = before + decisions.length
  const isWhole = sql`run.stored + excluded.stored @> ${upTo(sql`greatest(run.made, excluded.made)`)}`
  return sql`, run as (
      insert into bridge_runs as run (bridge, made, stored, through, whole_through, ended, heard_at)
      select ${bridge}, ${made}, int8multirange(int8range(${before}, ${made})), to_timestamp(${through / 1000}),
             to_timestamp(${(before === 0 ? through : since) / 1000}), ${last}, clock_timestamp() from head
      on conflict (bridge) do update set
        made = greatest(run.made, excluded.made), stored = run.stored + excluded.stored,
        through = case when excluded.made >= run.made then excluded.through else run.through end,
        whole_through = case when ${isWhole} then excluded.through else run.whole_through end,
        ended = run.ended or excluded.ended, silent = false, batches = run.batches + 1, heard_at = excluded.heard_at
      returning id
    ), heard as (delete from decision_gaps where id = (select id from run))`
}

/** Whether the batch's decisions were stored before, or given up for lost. */
export async function wasHeard(
  db: Queries,
  { bridge, decisions, progress }: DecisionBatch,
): Promise<boolean> {
  if (!progress || decisions.length === 0) return false
  const query = sql`select 1 from bridge_runs where bridge = ${bridge} and stored @> ${progress.before}::int8`
  return (await rowsOf(db, query)).length > 0
}

export interface OpenRun {
  bridge: string
  made: number
  batches: number
  through: number
  hasHoles: boolean
  /** It has neither said that it ends, nor been marked as silent. */
  awaited: boolean
}

/** The runs that may yet leave a gap, by bridge. */
export async function readOpenRuns(db: Queries): Promise<Map<string, OpenRun>> {
  const runs = await rowsOf<OpenRun>(
    db,
    sql`select * from (
          select bridge, made::float8, batches::float8, date_part('epoch', through) * 1000 as through,
                 not stored @> ${upTo(sql`made`)} as "hasHoles", not (ended or silent) as awaited from bridge_runs
        ) runs where "hasHoles" or awaited`,
  )
  return new Map(runs.map((run) => [run.bridge, run]))
}

// It is locked before the run, as when a batch is stored.
const nextPosition = sql`head as (update decision_head set position = position + 1 returning position)`

/** Makes a gap of the decisions that the bridge had made then, and that are still not stored. */
export async function recordLoss(db: Queries, { bridge, made, through }: OpenRun): Promise<void> {
  const to = sql`to_timestamp(${through / 1000})`
  await db.execute(sql`
    with ${nextPosition}, run as materialized (
      select position, whole_through, ${upTo(sql`${made}`)} - stored as lost
      from head, bridge_runs where bridge = ${bridge} for update of bridge_runs
    ), settled as (
      update bridge_runs set stored = stored + lost, whole_through = ${to} from run where bridge = ${bridge} and not isempty(lost)
    )
    insert into decision_gaps (id, position, bridge, count, "from", "to")
    select gen_random_uuid(), position, ${bridge}, (select sum(upper(hole) - lower(hole)) from unnest(lost) as hole),
           least(whole_through, ${to}), ${to}
    from run where not isempty(lost)`)
}

/** Makes a gap, of unknown size, that starts at the bridge's last batch. */
export async function recordSilence(db: Queries, { bridge, batches }: OpenRun): Promise<void> {
  await db.execute(sql`
    with ${nextPosition}, run as (
      update bridge_runs set silent = true from head where bridge = ${bridge} and batches = ${batches} and not silent
      returning id, position, through
    )
    insert into decision_gaps (id, position, bridge, "from", "to")
    select id, position, ${bridge}, through, ${endOfSilence} from run
    on conflict (id) do nothing`)
}

/** Those of the bridges of which no batch was stored in the last few seconds. */
export async function bridgesUnheard(db: Queries, bridges: string[], seconds: number): Promise<string[]> {
  const rows = await rowsOf<{ name: string }>(
    db,
    sql`select name from unnest(${textArray(bridges)}) as name where not exists (
          select from bridge_runs
          where bridge = name and abs(date_part('epoch', clock_timestamp() - heard_at)) <= ${seconds})`,
  )
  return rows.map(({ name }) => name)
}
