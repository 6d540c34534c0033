import { pgTable, text } from 'drizzle-orm/pg-core'

/** Catalogs name these by digest. History relies on them, so a trigger refuses every update and delete. */
export const toolDefinitions = pgTable('tool_definitions', {
  digest: text('digest').primaryKey(),
  /** Text, since jsonb refuses a NUL and half a surrogate pair. */
  json: text('json').notNull(),
})
