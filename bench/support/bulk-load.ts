import { type Queries, rowsOf } from '@toolplane/store/database'
import { sql } from 'drizzle-orm'

const whileLoading = {
  max_wal_size: '32GB',
  full_page_writes: 'off',
  maintenance_work_mem: '512MB',
  autovacuum: 'off',
}

async function configure(db: Queries, statements: string[]): Promise<void> {
  for (const statement of [...statements, 'select pg_reload_conf()']) await db.execute(sql.raw(statement))
}

/**
 * Loads with Postgres tuned for it, and builds the indexes whose names match afterwards. It leaves the settings as they
 * were, and no work for the checkpointer or autovacuum to do during a measurement.
 */
export async function bulkLoad(db: Queries, indexes: string, load: () => Promise<void>): Promise<void> {
  const settings = Object.entries(whileLoading)
  await configure(
    db,
    settings.map(([name, value]) => `alter system set ${name} = '${value}'`),
  )
  const dropped = await rowsOf<{ name: string; definition: string }>(
    db,
    sql`select indexname as name, indexdef as definition from pg_indexes where indexname ~ ${indexes}`,
  )
  for (const { name } of dropped) await db.execute(sql`drop index ${sql.identifier(name)}`)
  await load()
  await Promise.all(dropped.map(({ definition }) => db.execute(sql.raw(definition))))
  await configure(db, ['vacuum analyze', ...settings.map(([name]) => `alter system reset ${name}`)])
  await db.execute(sql`checkpoint`)
}
