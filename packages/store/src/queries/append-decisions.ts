import type { DecisionBatch } from '@toolplane/model'
import { sql } from 'drizzle-orm'
import type { Queries } from '../database.ts'
import { decisionGaps } from '../schema/decisions.ts'

// Callers choose tool names, and one that Postgres cannot hold must not keep its batch out of the log.
const storable = (_: string, value: unknown) =>
  typeof value === 'string' ? value.toWellFormed().replaceAll('\0', '\ufffd') : value

/** A batch may be delivered twice, so ids that are there already are skipped. */
export async function appendDecisions(
  db: Queries,
  { bridge, decisions, dropped }: DecisionBatch,
): Promise<void> {
  await db.execute(sql`
    insert into decisions
      (id, time, bridge, caller, display_name, agent, route, method, tool, allowed, reason, groups, revision, duration_ms, trace_id)
    select id, to_timestamp(time / 1000), ${bridge}, caller, "displayName", agent, route, method, tool, allowed, reason,
           groups, revision, "durationMs", "traceId"
    from jsonb_to_recordset(${JSON.stringify(decisions, storable)}::text::jsonb) as decision(
      id uuid, time double precision, caller text, "displayName" text, agent text, route text, method text, tool text,
      allowed boolean, reason text, groups text[], revision bigint, "durationMs" real, "traceId" text)
    on conflict do nothing`)
  if (!dropped) return
  await db
    .insert(decisionGaps)
    .values({ ...dropped, bridge, from: new Date(dropped.from), to: new Date(dropped.to) })
    .onConflictDoNothing()
}
