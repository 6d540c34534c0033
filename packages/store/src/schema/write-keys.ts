import { bigint, pgTable, primaryKey, text } from 'drizzle-orm/pg-core'

/** The Idempotency-Key of each request that made a revision. It is stored with that revision, and kept as long. */
export const writeKeys = pgTable(
  'write_keys',
  {
    actor: text('actor').notNull(),
    key: text('key').notNull(),
    /** Of the request. */
    digest: text('digest').notNull(),
    revision: bigint('revision', { mode: 'number' }).notNull(),
  },
  (table) => [primaryKey({ columns: [table.actor, table.key] })],
)
