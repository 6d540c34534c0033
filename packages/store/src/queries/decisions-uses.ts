import { and, eq, gte, inArray, or, sql } from 'drizzle-orm'
import { type Queries, rowsOf } from '../database.ts'
import { decisionUses, hashed } from '../schema/decisions.ts'
import { changes } from '../schema/history.ts'

/** Among a use's groups: the bridge did not record them all. */
export const unknownGroups = ''

/** What one caller was allowed on a route, alone or through one agent. */
export interface Use {
  route: string
  caller: string
  groups: string[]
  agent: string | null
  tools: string[]
  wholeRoute: boolean
}

/** The uses of these routes, and of these agents, from the rollup. */
export async function readUses(
  db: Queries,
  of: { routes: string[]; agents: string[] },
  since: Date,
): Promise<Use[]> {
  const { route, caller, groups, agent, tool, wholeRoute, last } = decisionUses
  const byAgent = of.agents.map((id) => and(eq(hashed(agent), hashed(sql`${id}::text`)), eq(agent, id)))
  return db
    .select({
      route,
      caller,
      groups,
      agent,
      tools: sql<string[]>`to_jsonb(array_remove(array_agg(${tool}), null))`,
      wholeRoute: sql<boolean>`bool_or(${wholeRoute})`,
    })
    .from(decisionUses)
    .where(and(or(inArray(route, of.routes), ...byAgent), gte(last, since)))
    .groupBy(route, caller, groups, agent)
}

/** Who was in these teams just before any change to them from `revision` on. */
export const readFormerMembers = (db: Queries, teams: string[], revision: number) =>
  rowsOf<{ team: string; member: string }>(
    db,
    sql`
      select distinct name as team, jsonb_array_elements_text(before->'spec'->'members') as member from ${changes}
      where kind = 'Team' and namespace = '' and name = any(${sql.param(teams)}::text[]) and revision >= ${revision}`,
  )
