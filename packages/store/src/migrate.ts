import { sql } from 'drizzle-orm'
import { type MigrationMeta, readMigrationFiles } from 'drizzle-orm/migrator'
import { dir } from 'empathic/find'
import { type Database, type Queries, rowsOf } from './database.ts'
import { limitIdleTime } from './queries/head.ts'

/** The database is not at the schema that this build needs. */
class SchemaError extends Error {}

const undefinedTable = '42P01'

let read: MigrationMeta[] | undefined

function shippedMigrations(): MigrationMeta[] {
  if (read) return read
  const migrationsFolder = dir('migrations', { cwd: import.meta.dirname })
  if (!migrationsFolder) throw new Error('the migrations folder is missing from this installation')
  read = readMigrationFiles({ migrationsFolder })
  return read
}

async function pendingMigrations(db: Queries): Promise<{ version: number; statements: string[] }[]> {
  const shipped = shippedMigrations().map((migration, index) => ({
    version: index + 1,
    statements: migration.sql,
  }))
  const [{ version } = { version: 0 }] = await rowsOf<{ version: number }>(
    db,
    sql`select coalesce(max(version), 0) as version from schema_migrations`,
  ).catch((error) => (error.cause?.code === undefinedTable ? [] : Promise.reject(error)))
  if (version > shipped.length) {
    throw new SchemaError(
      `the database has schema ${version}, and this build knows only ${shipped.length}; upgrade Toolplane`,
    )
  }
  return shipped.slice(version)
}

/** Building an index reads its whole table, while everyone waits. So one that a later step drops is never built. */
function needlessAmong(statements: string[]): (statement: string) => boolean {
  const lastDrop = new Map(statements.map((text, at) => [/DROP INDEX IF EXISTS "(\w+)"/.exec(text)?.[1], at]))
  return (statement) => {
    const index = /^\s*CREATE INDEX "(\w+)"/.exec(statement)?.[1]
    return index !== undefined && (lastDrop.get(index) ?? -1) > statements.indexOf(statement)
  }
}

/** drizzle's own migrator reads its table before it locks anything, so two replicas would both run a step. */
export function migrate({ db }: Database): Promise<{ applied: number }> {
  return db.transaction(async (tx) => {
    await limitIdleTime(tx)
    await tx.execute(sql`select pg_advisory_xact_lock(hashtext('toolplane migrations'))`)
    await tx.execute(sql`create table if not exists schema_migrations (version integer primary key)`)
    const pending = await pendingMigrations(tx)
    const isNeedless = needlessAmong(pending.flatMap(({ statements }) => statements))
    for (const { version, statements } of pending) {
      for (const statement of statements) if (!isNeedless(statement)) await tx.execute(sql.raw(statement))
      await tx.execute(sql`insert into schema_migrations values (${version})`)
    }
    return { applied: pending.length }
  })
}

export async function assertSchemaCurrent(db: Queries): Promise<void> {
  if ((await pendingMigrations(db)).length > 0) {
    throw new SchemaError('the database is not migrated; start the route service or run `toolplane migrate`')
  }
}
