import { sql } from 'drizzle-orm'
import { index, integer, pgTable, text, timestamp, uuid } from 'drizzle-orm/pg-core'

/**
 * begun: the person is at the authorization server. held: it has tokens. dead: they no longer work, and the link has
 * yet to be removed. unlinked: they have yet to be revoked.
 */
export type AccountTokenState = 'begun' | 'held' | 'dead' | 'unlinked'

/** The token broker's own table. It is outside history, so what is deleted here is gone. */
export const accountTokens = pgTable(
  'account_tokens',
  {
    id: uuid('id').primaryKey(),
    /** Those of its AccountLink. */
    namespace: text('namespace').notNull(),
    name: text('name').notNull(),
    state: text('state').$type<AccountTokenState>().notNull(),
    since: timestamp('since', { withTimezone: true }).notNull().defaultNow(),
    keyId: text('key_id'),
    /** A JWE. */
    sealed: text('sealed'),
    /** Counts refreshes. */
    version: integer('version').notNull().default(0),
    /** Until then one replica is using the refresh token, and no other may. */
    claimedUntil: timestamp('claimed_until', { withTimezone: true }).notNull().default(sql`'epoch'`),
  },
  (table) => [index('account_tokens_by_state').on(table.state, table.namespace, table.name)],
)
