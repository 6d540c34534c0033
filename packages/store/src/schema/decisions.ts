import { resultOutcomes } from '@toolplane/model/schemaless'
import { type SQL, type SQLWrapper, sql } from 'drizzle-orm'
import {
  bigint,
  boolean,
  customType,
  index,
  integer,
  jsonb,
  pgEnum,
  pgTable,
  real,
  text,
  timestamp,
  uuid,
} from 'drizzle-orm/pg-core'

export const moment = (name: string) => timestamp(name, { withTimezone: true, precision: 3 }).notNull()
export const count = (name: string) => bigint(name, { mode: 'number' }).notNull()

/** Callers choose some of these texts, and a long one would not fit in an index. */
export const hashed = (value: SQLWrapper): SQL => sql`hashtext(${value})`
export const namespaceOf = (route: SQLWrapper): SQL => sql`split_part(${route}, '/', 1)`

export const decisions = pgTable(
  'decisions',
  {
    id: uuid('id').primaryKey(),
    time: moment('time'),
    /** The order of storing, which followers go by: bridges deliver late and out of turn. */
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
      // Most calls may come through a Toolset, so this one is kept narrow.
      index('decisions_by_toolset')
        .on(hashed(table.toolset), time, namespace)
        .where(sql`${hashed(table.toolset)} is not null`),
      // Only rows that have one of these pay for its index. Calls of tools are so many that any walk finds them.
      index('decisions_by_method')
        .on(hashed(table.method), time, namespace)
        .where(sql`${table.method} <> 'tools/call'`),
      ...(['prompt', 'resource'] as const).map((column) =>
        index(`decisions_by_${column}`)
          .on(hashed(table[column]), time, namespace)
          .where(sql`${hashed(table[column])} is not null`),
      ),
      index('decisions_by_argument')
        .using('gin', table.arguments.op('jsonb_path_ops'))
        .where(sql`${table.arguments} is not null`),
      index('decisions_awaiting_result').on(time, namespace).where(sql`${table.awaitsResult}`),
      index('decisions_refused').on(time, namespace, route, caller, agent, tool).where(sql`not ${allowed}`),
      // A busy caller's few refusals would be a long walk along either index above.
      index('decisions_refused_by_caller')
        .on(caller, time, namespace, route, agent, tool)
        .where(sql`not ${allowed}`),
    ]
  },
)

export const resultOutcome = pgEnum('result_outcome', resultOutcomes)

/** A table of its own, since a result may be stored before its decision, and an update would double that row. */
export const callResults = pgTable(
  'call_results',
  {
    /** Its decision's. */
    id: uuid('id').primaryKey(),
    storedAt: moment('stored_at').defaultNow(),
    outcome: resultOutcome('outcome').notNull(),
    callMs: integer('call_ms').notNull(),
  },
  ({ storedAt, outcome }) => [
    index('call_results_by_age').on(storedAt),
    index('call_results_unsuccessful').on(outcome).where(sql`${outcome} <> 'succeeded'`),
  ],
)

/** Where the log is incomplete: decisions that a bridge made, and that were not kept. */
export const decisionGaps = pgTable(
  'decision_gaps',
  {
    id: uuid('id').primaryKey(),
    position: count('position').default(0),
    bridge: text('bridge').notNull(),
    /** Absent: the bridge fell silent, and what it held is not known. Nor is the end: `to` is the latest allowed for. */
    count: bigint('count', { mode: 'number' }),
    from: moment('from'),
    to: moment('to'),
  },
  (table) => [
    index('decision_gaps_by_end').on(table.to),
    index('decision_gaps_by_position').on(table.position),
  ],
)

const numberSet = customType<{ data: string }>({ dataType: () => 'int8multirange' })

/** How far each run of a bridge has got. It numbers its decisions from zero. */
export const bridgeRuns = pgTable('bridge_runs', {
  bridge: text('bridge').primaryKey(),
  /** Also that of its gap, while it is `silent`. */
  id: uuid('id').notNull().defaultRandom(),
  made: count('made'),
  /** The numbers that are stored, or counted in a gap. */
  stored: numberSet('stored').notNull(),
  /** The time of its newest batch, and of the newest with none missing before it. */
  through: moment('through'),
  wholeThrough: moment('whole_through'),
  ended: boolean('ended').notNull(),
  silent: boolean('silent').notNull().default(false),
  batches: count('batches').default(1),
  heardAt: moment('heard_at'),
})

/** One row. Storing a batch locks it, so positions follow commit order. */
export const decisionHead = pgTable('decision_head', {
  only: boolean('only').primaryKey().default(true),
  position: count('position').default(0),
  /** Retention has taken, or is taking, everything older. */
  trimmedBefore: timestamp('trimmed_before', { withTimezone: true, precision: 3 }),
  /** The time that retention goes by. */
  retentionTime: timestamp('retention_time', { withTimezone: true, precision: 3 }),
})
