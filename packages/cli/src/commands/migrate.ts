import type { Command } from 'commander'
import { examples } from '../terminal/help.ts'
import { print } from '../terminal/output.ts'

export const migrate = (program: Command) =>
  program
    .command('migrate')
    .summary("bring the database's schema up to date")
    .description(
      'Bring the schema of the database at DATABASE_URL up to date. It is safe to run at any time.',
    )
    .addHelpText('after', examples('migrate'))
    .action(async () => {
      const { migrateDatabase } = await import('../migrate-database.ts')
      const { applied } = await migrateDatabase()
      print(`The schema is up to date. Migrations applied: ${applied}.`)
    })
