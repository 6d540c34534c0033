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

export const namespaceOf = (route: SQLWrapper): SQL => sql`split_part(${route}, '/', 1)`

const serialId = () => integer('id').primaryKey().generatedAlwaysAsIdentity({ cycle: true })

/** The days on which the log has it, which a search goes straight to. It is deleted with the last of them. */
const daysSeen = () => customType<{ data: string }>({ dataType: () => 'int4multirange' })('days').notNull()

/** Each text that decisions repeat, such as a caller or a route, stored once. */
export const decisionNames = pgTable('decision_names', {
  id: serialId(),
  /** A digest of the field and the text. Callers choose some texts, and a long one would not fit in an index. */
  key: uuid('key').notNull().unique(),
  field: text('field').notNull(),
  text: text('text').notNull(),
  days: daysSeen(),
})

/** Each combination of names that a decision has had. Two loggers may each store one, which does no harm. */
export const decisionPatterns = pgTable(
  'decision_patterns',
  {
    id: serialId(),
    /** In the order of `patternFields`, with 0 for none. */
    names: integer('names').array().notNull(),
    days: daysSeen(),
  },
  ({ names }) => [
    index('decision_patterns_by_hash').on(sql`hash_array(${names})`),
    // Every search reads the pending list whole.
    index('decision_patterns_by_name').using('gin', names).with({ gin_pending_list_limit: 64 }),
  ],
)

/**
 * Partitioned by `day`, which drizzle cannot say, with a unique index on `id` in each partition. Name the days in every
 * query, or Postgres plans and locks them all. The order of the columns leaves no padding.
 */
export const decisions = pgTable(
  'decisions',
  {
    /** The order of storing, which followers go by: bridges deliver late and out of turn. */
    position: count('position'),
    id: uuid('id').notNull(),
    traceId: uuid('trace_id'),
    /** Days since 1970 in UTC, and milliseconds into that day. */
    day: integer('day').notNull(),
    ms: integer('ms').notNull(),
    pattern: integer('pattern').notNull(),
    /** Ids of names. */
    namespace: integer('namespace').notNull(),
    bridge: integer('bridge').notNull(),
    /** A few bits of each of several names, which rule most rows out without a look at their patterns. */
    marks: integer('marks').notNull(),
    revision: integer('revision'),
    durationMs: real('duration_ms').notNull(),
    callMs: integer('call_ms'),
    /** What few decisions have and few share, such as arguments. */
    details: jsonb('details'),
  },
  ({ position, ms, pattern, namespace, details }) => [
    // Its nulls sort unlike the others', so that the planner cannot walk a whole day to answer a filter.
    index('decisions_in_time').on(ms.asc().nullsFirst()),
    index('decisions_in_namespace').on(namespace, ms),
    index('decisions_in_pattern').on(pattern, ms),
    // Postgres stores equal keys once, so this is a third of the size of an index on the position itself.
    index('decisions_in_order').on(sql`(${position} >> 8)`),
    index('decisions_with_details')
      .using('gin', details.op('jsonb_path_ops'))
      .with({ gin_pending_list_limit: 64 })
      .where(sql`${details} is not null`),
  ],
)

/** The partitions of `decisions`, and the positions between which each one's lie. */
export const decisionDays = pgTable('decision_days', {
  day: integer('day').primaryKey(),
  firstPosition: bigint('first_position', { mode: 'number' }),
  lastPosition: bigint('last_position', { mode: 'number' }),
})

export const resultOutcome = pgEnum('result_outcome', resultOutcomes)

/** A result waits here until its decision is stored, since it may arrive first. */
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
  /**
   * No row of `old_decisions` is later, and without this there is none. Asking that table would step over every row
   * that was moved, until a vacuum, and a backup holds those off for hours.
   */
  oldThrough: timestamp('old_through', { withTimezone: true, precision: 3, mode: 'string' }),
})
