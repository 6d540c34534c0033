import { sql } from 'drizzle-orm'
import { type Queries, rowsOf } from '../database.ts'
import { textArray } from './read-past.ts'
import { current } from './rollup-sql.ts'

/** What one caller was allowed on a route, alone or through one agent; or that it acted through an agent at all. */
export interface Use {
  /** The route, or the agent. */
  target: string
  caller: string
  groups: string[]
  agent: string | null
  tools: string[]
  wholeRoute: boolean
}

export const readRouteUses = (db: Queries, routes: string[], since: Date) =>
  rowsOf<Use>(
    db,
    sql`select route as target, caller, groups, agent,
               to_jsonb(array_remove(array_agg(tool), null)) as tools, bool_or(tool is null) as "wholeRoute"
        from ${current.uses} where route = any(${textArray(routes)}) and last >= ${since.toISOString()}
        group by 1, 2, 3, 4`,
  )

export async function readAgentUses(db: Queries, agents: string[], since: Date): Promise<Use[]> {
  const rows = await rowsOf<{ agent: string; groups: string[]; callers: string[] }>(
    db,
    sql`select agent, groups, json_agg(caller) as callers from ${current.agentUses}
        where agent = any(${textArray(agents)}) and last >= ${since.toISOString()} group by 1, 2`,
  )
  return rows.flatMap(({ agent, groups, callers }) =>
    callers.map((caller) => ({ target: agent, caller, groups, agent, tools: [], wholeRoute: false })),
  )
}
