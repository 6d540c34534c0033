import type { DecisionBatch } from '@toolplane/model'
import { sql } from 'drizzle-orm'
import type { Queries } from '../database.ts'

// Callers choose tool names, and one that Postgres cannot hold must not keep its batch out of the log.
const storable = (_: string, value: unknown) =>
  typeof value === 'string' ? value.toWellFormed().replaceAll('\0', '\ufffd') : value

const records = (rows: unknown[]) => sql`jsonb_to_recordset(${JSON.stringify(rows, storable)}::text::jsonb)`

/** Above any real route or subject, and below what an index entry holds. */
const longestKeyBytes = sql.raw('2400')

const countVerdicts = sql`
  insert into decision_counts (scope, seconds, start, allowed, refused)
  select scope, seconds, date_bin(make_interval(secs => seconds), minute, 'epoch'), sum(allowed), sum(refused)
  from (select route, date_bin('1 minute', time, 'epoch') as minute,
               count(*) filter (where allowed) as allowed, count(*) filter (where not allowed) as refused
        from stored group by 1, 2) as verdicts,
       lateral (values ('') union values (split_part(route, '/', 1)) union values (route)) as scopes(scope),
       (values (60), (3600)) as steps(seconds)
  where octet_length(scope) <= ${longestKeyBytes}
  group by 1, 2, 3
  on conflict (scope, seconds, start) do update
  set allowed = decision_counts.allowed + excluded.allowed, refused = decision_counts.refused + excluded.refused`

/** A bridge without a lease records no groups, and none records more than 50. The empty name stands for any. */
const noteUses = sql`
  insert into decision_uses (key, route, caller, groups, agent, tool, whole_route, last)
  select encode(substr(sha256(convert_to(row(route, caller, groups, agent, tool)::text, 'utf8')), 1, 16), 'hex')::uuid,
         route, caller, groups, agent, tool, tool is null, max(time)
  from (select route, caller, agent, tool, time,
               case when revision is null or cardinality(groups) >= 50 then array[''] else groups end as groups
        from stored
        where allowed and caller is not null and octet_length(route) <= ${longestKeyBytes}
          and method not in ('initialize', 'ping', 'server/discover', 'tools/list', 'response', 'GET', 'DELETE')
          and method not like 'notifications/%') as calls
  group by route, caller, groups, agent, tool
  on conflict (key) do update set last = excluded.last where excluded.last > decision_uses.last`

const noteSubjects = sql`
  insert into decision_subjects (subject, hour)
  select subject, date_bin('1 hour', max(time), 'epoch')
  from (select caller, time from stored
        union all select 'agent:' || agent, time from stored
        union all select 'group:' || unnest(groups), time from stored) as seen(subject, time)
  where octet_length(subject) <= ${longestKeyBytes}
  group by subject
  on conflict (subject) do update set hour = excluded.hour where excluded.hour > decision_subjects.hour`

/**
 * A batch may be delivered twice, so ids that are there already are skipped, and the rollups are made from what
 * was inserted. It is one statement, so that a replica that freezes holds no lock.
 */
export async function appendDecisions(
  db: Queries,
  { bridge, decisions, dropped }: DecisionBatch,
): Promise<void> {
  const size = decisions.length + (dropped ? 1 : 0)
  await db.execute(sql`
    with head as (
      insert into decision_head (position) values (${size})
      on conflict ("only") do update set position = decision_head.position + excluded.position
      returning position, position - ${size} as before
    ), stored as (
      insert into decisions (id, time, position, bridge, caller, display_name, agent, route, method, tool, allowed,
                             reason, groups, revision, duration_ms, trace_id)
      select id, to_timestamp(time / 1000), head.before + row_number() over (), ${bridge}, caller, "displayName", agent,
             route, method, tool, allowed, reason, groups, revision, "durationMs", "traceId"
      from head, ${records(decisions)} as decision(
        id uuid, time double precision, caller text, "displayName" text, agent text, route text, method text, tool text,
        allowed boolean, reason text, groups text[], revision bigint, "durationMs" real, "traceId" text)
      on conflict (id) do nothing
      returning time, caller, agent, route, method, tool, allowed, groups, revision
    ), counts as (${countVerdicts}), uses as (${noteUses}), subjects as (${noteSubjects})
    insert into decision_gaps (id, position, bridge, count, "from", "to")
    select id, head.position, ${bridge}, count, to_timestamp("from" / 1000), to_timestamp("to" / 1000)
    from head, ${records(dropped ? [dropped] : [])} as gap(id uuid, count bigint, "from" double precision, "to" double precision)
    on conflict (id) do nothing`)
}
