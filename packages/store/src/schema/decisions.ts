import { bigint, boolean, index, pgTable, real, text, timestamp, uuid } from 'drizzle-orm/pg-core'

const moment = (name: string) => timestamp(name, { withTimezone: true, precision: 3 }).notNull()

export const decisions = pgTable(
  'decisions',
  {
    id: uuid('id').primaryKey(),
    time: moment('time'),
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
  },
  (table) => [index('decisions_by_time').on(table.time, table.id)],
)

/** Where the log is incomplete: decisions that a bridge made but could not keep. */
export const decisionGaps = pgTable('decision_gaps', {
  id: uuid('id').primaryKey(),
  bridge: text('bridge').notNull(),
  count: bigint('count', { mode: 'number' }).notNull(),
  from: moment('from'),
  to: moment('to'),
})
