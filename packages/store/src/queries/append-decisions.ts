import type { DecisionBatch } from '@toolplane/model'
import { type SQL, sql } from 'drizzle-orm'
import type { Queries } from '../database.ts'
import { noteProgress } from './bridge-runs.ts'

// Callers choose tool names, and one that Postgres cannot hold must not keep its batch out of the log.
// JSON.stringify escapes both kinds: NUL, and half of a surrogate pair.
const storable = (json: string) =>
  json.replace(/\\\\|\\u0000|\\ud[89a-f]../g, (found) => (found.length === 2 ? found : '\\ufffd'))

const records = (rows: unknown[]) => sql`jsonb_to_recordset(${storable(JSON.stringify(rows))}::text::jsonb)`

/** One statement, so that a replica that freezes holds no lock. */
function append(batch: DecisionBatch, skipKnown: boolean): SQL {
  const { bridge, decisions, dropped } = batch
  const size = decisions.length + (dropped ? 1 : 0)
  return sql`
    with head as (
      insert into decision_head (position) values (${size})
      on conflict ("only") do update set position = decision_head.position + excluded.position
      returning position, position - ${size} as before
    ), stored as (
      insert into decisions (id, time, position, bridge, caller, display_name, agent, route, method, tool, allowed,
                             reason, groups, revision, duration_ms, trace_id, toolset, prompt, resource, arguments, awaits_result,
                             break_glass)
      select id, to_timestamp(time / 1000), head.before + row_number() over (), ${bridge}, caller, "displayName", agent,
             route, method, tool, allowed, reason, groups, revision, "durationMs", "traceId", toolset, prompt, resource,
             arguments, "awaitsResult", "breakGlass"
      from head, ${records(decisions)} as decision(
        id uuid, time double precision, caller text, "displayName" text, agent text, route text, method text, tool text,
        allowed boolean, reason text, groups text[], revision bigint, "durationMs" real, "traceId" text, toolset text,
        prompt text, resource text, arguments jsonb, "awaitsResult" boolean, "breakGlass" text)
      ${skipKnown ? sql`on conflict (id) do nothing` : undefined}
    ) ${noteProgress(batch)}
    insert into decision_gaps (id, position, bridge, count, "from", "to")
    select id, head.position, ${bridge}, count, to_timestamp("from" / 1000), to_timestamp("to" / 1000)
    from head, ${records(dropped ? [dropped] : [])} as gap(id uuid, count bigint, "from" double precision, "to" double precision)
    on conflict (id) do nothing`
}

const uniqueViolation = '23505'

/** A batch may be delivered twice. That is rare, so ids are looked for only once one of them has clashed. */
export async function appendDecisions(db: Queries, batch: DecisionBatch): Promise<void> {
  if (batch.results) {
    await db.execute(sql`
      insert into call_results (id, outcome, call_ms)
      select * from ${records(batch.results)} as result(id uuid, outcome result_outcome, "callMs" integer)
      on conflict (id) do nothing`)
    if (batch.decisions.length === 0) return
  }
  await db.execute(append(batch, false)).catch((error) => {
    if (error.cause?.code !== uniqueViolation) throw error
    return db.execute(append(batch, true))
  })
}
