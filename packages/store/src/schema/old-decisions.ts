import { type SQL, type SQLWrapper, sql } from 'drizzle-orm'
import { bigint, boolean, index, jsonb, pgTable, real, text, uuid } from 'drizzle-orm/pg-core'
import { count, moment, namespaceOf } from './decisions.ts'

/** Callers choose some of these texts, and a long one would not fit in an index. */
export const hashed = (value: SQLWrapper): SQL => sql`hashtext(${value})`

/** Decisions as 0.1.0 stored them. The logger moves them to `decisions`, and until then they are read here. */
export const oldDecisions = pgTable(
  'old_decisions',
  {
    id: uuid('id').primaryKey(),
    time: moment('time'),
    position: count('position').default(0),
    bridge: text('bridge').notNull(),
    caller: text('caller'),
    displayName: text('display_name'),
    agent: text('agent'),
    route: text('route'),
    method: text('method'),
    tool: text('tool'),
    allowed: boolean('allowed').notNull(),
    reason: text('reason').notNull(),
    groups: text('groups').array().notNull(),
    revision: bigint('revision', { mode: 'number' }),
    durationMs: real('duration_ms').notNull(),
    traceId: text('trace_id'),
    toolset: text('toolset'),
    prompt: text('prompt'),
    resource: text('resource'),
    arguments: jsonb('arguments').$type<Record<string, string>>(),
    breakGlass: text('break_glass'),
    awaitsResult: boolean('awaits_result'),
  },
  ({ id, time, position, allowed, ...table }) => {
    const caller = hashed(table.caller)
    const agent = hashed(table.agent)
    const route = hashed(table.route)
    const tool = hashed(table.tool)
    const namespace = hashed(namespaceOf(table.route))
    // Each filter's index ends with the other filters, so a combination is settled without reading rows.
    return [
      // Its nulls sort unlike the others', so that the planner cannot walk the whole log to answer a filter.
      index('decisions_by_time').on(time.asc().nullsFirst(), id.asc().nullsFirst()),
      index('decisions_by_position').on(position),
      index('decisions_by_caller').on(caller, time, namespace, route, agent, tool, allowed),
      index('decisions_by_route').on(route, time, caller, agent, tool, allowed),
      index('decisions_by_namespace').on(namespace, time, caller, agent, tool, allowed),
      index('decisions_by_agent')
        .on(agent, time, namespace, route, caller, tool, allowed)
        .where(sql`${agent} is not null`),
      index('decisions_by_tool')
        .on(tool, time, namespace, route, caller, agent, allowed)
        .where(sql`${tool} is not null`),
      index('decisions_refused').on(time, namespace, route, caller, agent, tool).where(sql`not ${allowed}`),
      // A busy caller's few refusals would be a long walk along either index above.
      index('decisions_refused_by_caller')
        .on(caller, time, namespace, route, agent, tool)
        .where(sql`not ${allowed}`),
    ]
  },
)
