import { realpath } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { runToEnd } from '@toolplane/dev-env/child'
import { findProgram } from '@toolplane/dev-env/install/find-program'
import { postgresProgram } from '@toolplane/dev-env/programs/postgres'

/** Such as pg_dump. */
export async function runPostgresTool(tool: string, databaseUrl: string, ...args: string[]) {
  const bin = dirname(await realpath(await findProgram(postgresProgram, {})))
  await runToEnd(join(bin, tool), [`--dbname=${databaseUrl}`, ...args])
}
