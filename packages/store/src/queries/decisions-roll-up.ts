import { sql } from 'drizzle-orm'
import { type Queries, rowsOf } from '../database.ts'
import { callsBetween, rollupsOf } from './rollup-sql.ts'

const positionsPerPass = 200_000

const { counts, uses, agentUses, subjects } = rollupsOf(sql`distinct_calls`)

const keyOf = (columns: string) =>
  sql.raw(`encode(substr(sha256(convert_to(row(${columns})::text, 'utf8')), 1, 16), 'hex')::uuid`)

// A replica that waited for the lock reads the mark as the other left it, and goes on from there.
const pass = sql`
  with span as materialized (
    select mark.position as after, least(head.position, mark.position + ${positionsPerPass}) as through, head.position as head
    from decision_rollup mark, decision_head head where mark.position < head.position limit 1 for update of mark
  ), distinct_calls as (
    select max(time) as time, route, caller, agent, tool, groups, lacks_groups, is_use,
           sum(allowed)::int as allowed, sum(refused)::int as refused
    from ${callsBetween(sql`(select after from span)`, sql`(select through from span)`)}
    group by date_bin('1 minute', time, 'epoch'), route, caller, agent, tool, groups, lacks_groups, is_use
  ), counts as (
    insert into decision_counts (scope, seconds, start, allowed, refused) ${counts}
    on conflict (scope, seconds, start) do update
    set allowed = decision_counts.allowed + excluded.allowed, refused = decision_counts.refused + excluded.refused
  ), uses as (
    insert into decision_uses (key, route, caller, groups, agent, tool, last)
    select ${keyOf('route, caller, groups, agent, tool')}, * from (${uses}) as uses
    on conflict (key) do update set last = excluded.last where excluded.last > decision_uses.last
  ), agent_uses as (
    insert into decision_agent_uses (key, agent, caller, groups, last)
    select ${keyOf('agent, caller, groups')}, * from (${agentUses}) as uses
    on conflict (key) do update set last = excluded.last where excluded.last > decision_agent_uses.last
  ), subjects as (
    insert into decision_subjects (subject, hour) ${subjects}
    on conflict (subject) do update set hour = excluded.hour where excluded.hour > decision_subjects.hour
  )
  update decision_rollup set position = through from span returning through < head as more`

/** Adds the latest decisions to the rollups. Calls repeat, so seconds of them at once cost far less than each batch. */
export async function rollUpDecisions(db: Queries, signal?: AbortSignal): Promise<void> {
  let more = true
  while (more && !signal?.aborted) more = (await rowsOf<{ more: boolean }>(db, pass))[0]?.more ?? false
}
