import { integer, pgTable, text, timestamp } from 'drizzle-orm/pg-core'

export const leases = pgTable('leases', {
  name: text('name').primaryKey(),
  holder: text('holder').notNull(),
  epoch: integer('epoch').notNull(),
  expiresAt: timestamp('expires_at', { withTimezone: true }).notNull(),
})
