import { hash, randomUUID } from 'node:crypto'
import type { DecisionRecord } from '@toolplane/model'
import type { Queries } from '@toolplane/store'
import { rowsOf } from '@toolplane/store/database'
import type { SearchOptions } from '@toolplane/store/queries/decisions-search'
import { type SQL, sql } from 'drizzle-orm'

const servers = ['github-enterprise', 'jira-cloud', 'confluence-docs', 'postgres-readonly', 'pagerduty']
const verbs = ['get', 'list', 'search', 'create', 'update']
const nouns = ['pull_request', 'issue_comment', 'repository_file', 'incident_timeline']
const opening = ['initialize', 'notifications/initialized', 'tools/list']

export const personOf = (person: number) => `user:firstname.lastname-${person}@engineering.example.com`
export const namespaceOf = (team: number) => `platform-engineering-${team}`
const routeOf = (team: number, server: number) => `${namespaceOf(team)}/${servers[server]}`
const toolOf = (rank: number) => `${verbs[rank % verbs.length]}_${nouns[Math.floor(rank / verbs.length)]}`

/** Ordered by time, as a bridge's ids are. */
export const idAt = (time: number): string =>
  time.toString(16).padStart(12, '0').replace(/.{8}/, '$&-') + randomUUID().slice(13)

/**
 * Sessions of people in teams of 25, the same for the same `seed`. People, their servers and their tools follow Zipf's
 * law. Each uses their own team's routes and the next team's. Half act through an agent, a third use a Toolset, one
 * request in 20 is refused, and one in 30 reads a resource or has a logged argument.
 */
export function* traffic(
  people: number,
  timeOf: (nth: number) => number,
  seed = 0,
): Generator<DecisionRecord> {
  const teams = people / 25
  for (let session = 0, nth = 0; ; session++) {
    const random = hash('sha512', `${seed} ${session}`, 'buffer')
    const skewed = (at: number, size: number) =>
      Math.floor((size + 1) ** (random.readUInt16BE(at) / 2 ** 16)) - 1
    const person = skewed(0, people)
    const team = (person + skewed(2, 2)) % teams
    for (let step = 0; step < opening.length + 1 + skewed(4, 24); step++) {
      const time = timeOf(nth++)
      const digest = hash('md5', `${seed} ${nth}`)
      const chance = Number.parseInt(digest.slice(0, 4), 16) % 60
      const method = opening[step] ?? (chance === 3 ? 'resources/read' : 'tools/call')
      const allowed = chance > 2 || step < opening.length
      yield {
        id: idAt(time),
        time,
        caller: personOf(person),
        displayName: `Firstname Lastname-${person}`,
        groups: [`engineering-${person % teams}-developers`, 'all-employees'],
        agent: person % 2 ? `coding-assistant-${person % 3}` : undefined,
        toolset: person % 3 ? undefined : 'tool-gateway/default',
        route: routeOf(team, skewed(6, servers.length)),
        method,
        tool:
          method !== 'tools/call'
            ? undefined
            : allowed
              ? toolOf(skewed(8 + 2 * (step >> 1), 20))
              : 'delete_repository',
        resource:
          method === 'resources/read' ? `docs://handbook/engineering/${digest.slice(4, 12)}` : undefined,
        arguments:
          method === 'tools/call' && chance === 4
            ? { path: `/srv/docs/${digest.slice(4, 7)}.md` }
            : undefined,
        allowed,
        reason: allowed ? 'allowed' : 'no_tool_grant',
        revision: 1000 + (session >> 10),
        durationMs: 0.2 + chance / 70,
        traceId: digest,
      }
    }
  }
}

type Search = Partial<SearchOptions>

/** Each name in these is common in that traffic, and no decision has them together. It needs 125 people or more. */
export const searchesForNothing: Record<string, Search> = {
  "a tenant's, for a busy caller of another namespace": { namespaces: [namespaceOf(3)], caller: personOf(0) },
  'the same in two namespaces': { namespaces: [namespaceOf(2), namespaceOf(3)], caller: personOf(0) },
  'a caller and an agent': { caller: personOf(0), agent: 'coding-assistant-1' },
  'a caller and a Toolset': { caller: personOf(1), toolset: 'tool-gateway/default' },
  'a caller and a route': { caller: personOf(0), route: routeOf(3, 0) },
  'a tool that is never allowed': { tool: 'delete_repository', verdict: 'allowed' },
  'a tool and a method': { tool: toolOf(0), method: 'tools/list' },
  'a route and an outcome': { route: routeOf(0, 0), outcome: 'failed' },
}

export const searchesForPages: Record<string, Search> = {
  newest: {},
  "a tenant's newest": { namespaces: [namespaceOf(3)] },
  'a busy caller': { caller: personOf(0) },
  'a quiet caller': { caller: personOf(100) },
  'a route': { route: routeOf(3, 2) },
  'an agent': { agent: 'coding-assistant-1' },
  'a rare tool': { tool: toolOf(19) },
  refused: { verdict: 'refused' },
  'an argument': { argument: 'path=/srv/docs/abc.md' },
}

/** On disk, with indexes. `tables` is a regular expression. */
export async function bytesOf(db: Queries, tables: string): Promise<number> {
  const [row] = await rowsOf<{ bytes: number }>(
    db,
    sql`select sum(pg_total_relation_size(oid))::float8 as bytes from pg_class where relkind = 'r' and relname ~ ${tables}`,
  )
  return row?.bytes ?? 0
}

/** The decisions, and the names and patterns without which they cannot be read. */
export const logTables = '^(decisions|old_decisions|decision_(days|names|patterns)|call_results)'

type Explained = { 'QUERY PLAN': [{ Plan: Record<'Shared Hit Blocks' | 'Shared Read Blocks', number> }] }

/** The 8 KB pages that Postgres visits for some reading, which no load on the machine changes. */
export async function pagesRead(db: Queries, read: (db: Queries) => Promise<unknown>): Promise<number> {
  let pages = 0
  async function execute(query: SQL) {
    // First, so that what it takes to fill a connection's caches is not counted.
    const result = await db.execute(query)
    for (const row of await rowsOf<Explained>(
      db,
      sql`explain (analyze, buffers, timing off, format json) ${query}`,
    )) {
      const [{ Plan }] = row['QUERY PLAN']
      pages += Plan['Shared Hit Blocks'] + Plan['Shared Read Blocks']
    }
    return result
  }
  await read(Object.create(db, { execute: { value: execute } }))
  return pages
}
