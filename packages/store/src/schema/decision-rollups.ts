import { type SQLWrapper, sql } from 'drizzle-orm'
import { boolean, index, integer, pgTable, primaryKey, text, uuid } from 'drizzle-orm/pg-core'
import { count, moment } from './decisions.ts'

/** One row: the rollups hold the log up to this position. Rolling up locks it, so two replicas cannot count twice. */
export const decisionRollup = pgTable('decision_rollup', {
  only: boolean('only').primaryKey().default(true),
  position: count('position'),
})

/** Verdicts by the minute and by the hour. A scope is a route, a namespace, or empty for all decisions. */
export const decisionCounts = pgTable(
  'decision_counts',
  {
    scope: text('scope').notNull(),
    seconds: integer('seconds').notNull(),
    start: moment('start'),
    allowed: count('allowed'),
    refused: count('refused'),
  },
  (table) => [
    primaryKey({ columns: [table.scope, table.seconds, table.start] }),
    index('decision_counts_by_start').on(table.start),
  ],
)

const use = () => ({
  /** A digest of the other columns but `last`. */
  key: uuid('key').primaryKey(),
  caller: text('caller').notNull(),
  groups: text('groups').array().notNull(),
  /** No index holds it and a migration leaves room on each page, so an update touches no index. */
  last: moment('last'),
})

/** Each name cut short, since an index refuses a row with an entry of over 2,712 bytes. */
export const indexedGroups = (groups: SQLWrapper) => sql`(${groups}::varchar(256)[])`

/** The last time that each distinct call was allowed. */
export const decisionUses = pgTable(
  'decision_uses',
  {
    ...use(),
    route: text('route').notNull(),
    agent: text('agent'),
    /** Absent for a method that takes a grant of the whole route. */
    tool: text('tool'),
  },
  (table) => [
    index('decision_uses_by_route').on(table.route),
    index('decision_uses_by_group').using('gin', indexedGroups(table.groups)),
  ],
)

/** The last time that each caller was allowed anything through an agent. */
export const decisionAgentUses = pgTable(
  'decision_agent_uses',
  { ...use(), agent: text('agent').notNull() },
  (table) => [index('decision_agent_uses_by_agent').on(table.agent)],
)

/** What a subject's other spellings share. A database's locale may fold only ASCII, so only that is kept. */
export const subjectOutline = sql`lower(regexp_replace(subject, '[^ -~]', '', 'g') collate "C")`

/** Every caller, agent and group in the log, with the hour in which it last appeared. */
export const decisionSubjects = pgTable(
  'decision_subjects',
  {
    subject: text('subject').primaryKey(),
    hour: moment('hour'),
  },
  () => [index('decision_subjects_outline').on(subjectOutline)],
)
