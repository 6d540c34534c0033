import { readSettings } from '@toolplane/service-kit'
import { databaseSettings, migrate, openDatabase } from '@toolplane/store'
import { z } from 'zod'

export async function migrateDatabase(): Promise<{ applied: number }> {
  const database = await openDatabase(readSettings(z.object(databaseSettings), process.env))
  return migrate(database).finally(() => database.close())
}
