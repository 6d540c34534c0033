import { pgTable, text } from 'drizzle-orm/pg-core'

/** How each upstream's last probe went. It is status, not history, so it makes no revision. */
export const probes = pgTable('probes', {
  target: text('target').primaryKey(),
  reason: text('reason').notNull(),
  message: text('message').notNull(),
})
