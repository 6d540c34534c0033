import type { Decision } from '@toolplane/api'
import { classOfMethod } from '@toolplane/model'
import { sql } from 'drizzle-orm'
import { chunk, isNil, omitBy } from 'es-toolkit'
import { type Queries, rowsOf } from '../database.ts'
import { hashed } from '../schema/old-decisions.ts'
import { type Name, nameKey, patternFields, textOf } from './decision-names.ts'
import { dayOf, daysPerQuery, intArray, readDays, timeOfRow } from './decision-rows.ts'

export type RequestWithoutTool = Pick<Decision, 'caller' | 'agent' | 'method' | 'prompt' | 'resource'>

const idOf = (name: Name) =>
  sql`coalesce((select id from decision_names where key = ${nameKey(name)}::uuid), -1)`

const needsGrant = ({ method }: RequestWithoutTool) => classOfMethod(method ?? '') === 'other'

/**
 * The different requests that a route allowed for something besides tools, or nothing if there are over `most`. It
 * reads no tool call, so a busy route costs no more than a quiet one.
 */
export async function readRequestsWithoutTool(
  db: Queries,
  { route, since, most }: { route: string; since: Date; most: number },
): Promise<RequestWithoutTool[] | undefined> {
  const found = new Map<string, RequestWithoutTool>()
  function add({ caller, agent, method, prompt, resource }: RequestWithoutTool): void {
    const request = omitBy({ caller, agent, method, prompt, resource }, isNil)
    if (needsGrant(request)) found.set(JSON.stringify(request), request)
  }

  const old = await rowsOf<RequestWithoutTool>(
    db,
    sql`select distinct caller, agent, method, prompt, resource from old_decisions
        where ${hashed(sql`route`)} = ${hashed(sql`${route}::text`)} and route = ${route}
          and time >= ${since.toISOString()} and allowed and tool is null limit ${most + 1}`,
  )
  if (old.length > most) return undefined
  old.forEach(add)

  const patterns = await rowsOf<RequestWithoutTool & { id: number }>(
    db,
    sql`select id, ${textOf('caller')} as caller, ${textOf('agent')} as agent, ${textOf('method')} as method,
               ${textOf('prompt')} as prompt
        from decision_patterns
        where names @> (select array[${idOf({ field: 'route', text: route })}, ${idOf({ field: 'verdict', text: 'allowed' })}])
          and names[${sql.raw(`${patternFields.indexOf('tool') + 1}`)}] = 0`,
  )
  const wanted = new Map(patterns.filter(needsGrant).map((pattern) => [pattern.id, pattern]))
  const days = (await readDays(db)).filter((day) => day >= dayOf(since.getTime()))
  for (const some of chunk(days, daysPerQuery)) {
    const rows = await rowsOf<{ pattern: number; resource?: string }>(
      db,
      sql`select distinct pattern, details ->> 'resource' as resource from decisions
          where day = any(${intArray(some)}) and pattern = any(${intArray([...wanted.keys()])})
            and ${timeOfRow} >= ${since.getTime()} limit ${most + 1}`,
    )
    for (const { pattern, resource } of rows) add({ ...wanted.get(pattern), resource })
    if (rows.length > most || found.size > most) return undefined
  }
  return [...found.values()]
}
