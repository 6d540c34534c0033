import { bigint, boolean, integer, pgTable, primaryKey, text, timestamp, uuid } from 'drizzle-orm/pg-core'

export const webhookTopics = ['changes', 'decisions', 'requests'] as const

/** How far each webhook has got. It is kept beside what it counts, so a restore from backup takes both back together. */
export const webhookCursors = pgTable(
  'webhook_cursors',
  {
    webhook: text('webhook').notNull(),
    topic: text('topic').$type<(typeof webhookTopics)[number]>().notNull(),
    /** The last revision that was sent whole, or the last position in the decision log. */
    position: bigint('position', { mode: 'number' }).notNull(),
    revisionId: uuid('revision_id'),
    /** How many events of the next revision were sent. */
    part: integer('part').notNull().default(0),
    /** What is still to be sent is newer than this. */
    time: timestamp('time', { withTimezone: true, precision: 3 }).notNull().defaultNow(),
    /** Only the sender that has this may move the cursor. */
    claim: uuid('claim').notNull().defaultRandom(),
    /** Whether the settings name it. The row outlives them, so that a start with the wrong ones loses nothing. */
    wanted: boolean('wanted').notNull().default(true),
    problem: text('problem'),
    /** Events that the endpoint refused for good, or that retention took first. */
    missed: bigint('missed', { mode: 'number' }).notNull().default(0),
  },
  (table) => [primaryKey({ columns: [table.webhook, table.topic] })],
)
