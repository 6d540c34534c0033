import { term } from '@toolplane/model'
import { sql } from 'drizzle-orm'
import { type Queries, rowsOf } from '../database.ts'

/** The Teams that a grant has ever named, of the grants that have ever been on the route. It reads no version. */
export async function teamsEverGranted(db: Queries, route: string): Promise<string[]> {
  const rows = await rowsOf<{ name: string }>(
    db,
    sql`select name from mentions team where term = 'Team' and exists (
          select from mentions naming join mentions on_route using (kind, namespace, name)
          where naming.term = ${term('ToolGrant', 'team:')}::text || team.name and on_route.term = ${term('route', route)})`,
  )
  return rows.map(({ name }) => name)
}
