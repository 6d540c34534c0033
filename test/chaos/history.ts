import { query } from '../support/servers.ts'

/** History as Postgres has it, with the rules of access written again, so that no code is shared with the product. */
export async function readHistory(databaseUrl: string) {
  const [{ revisions, objects }] = await query(
    databaseUrl,
    `select (select json_agg(r order by number) from (
        select *, extract(epoch from time) * 1000 as at,
          (select json_agg(c order by position) from changes c where revision = number) as changes
        from revisions) r) as revisions,
      (select json_agg(o) from objects o) as objects`,
  )
  const versions = new Map<string, { revision: number; spec }[]>()
  for (const { number, changes } of revisions) {
    for (const { kind, name, after } of changes ?? []) {
      if (!versions.has(`${kind} ${name}`)) versions.set(`${kind} ${name}`, [])
      versions.get(`${kind} ${name}`).push({ revision: number, spec: after?.spec })
    }
  }
  const specAt = (kind: string, name: string, revision: number) =>
    versions.get(`${kind} ${name}`)?.findLast((version) => version.revision <= revision)?.spec

  const pathAt = (route: string, revision: number): string | undefined =>
    /\/upstream\/.*/.exec(specAt('ToolRoute', route, revision)?.upstream.external.url)?.[0]
  const grantsAt = (route: string, revision: number, time: number) =>
    grantNames(route)
      .flatMap((name) => specAt('ToolGrant', name, revision) ?? [])
      .filter(({ expiresAt }) => !expiresAt || time < Date.parse(expiresAt))
  const matches = (entries: string[], tool: string) =>
    entries.some((entry) => (entry.endsWith('*') ? tool.startsWith(entry.slice(0, -1)) : tool === entry))

  /** The upstream path that a call should reach, or nothing if it should be refused. */
  function verdict({ user, route, tool }, revision: number, time: number): string | undefined {
    const caller = `user:${user}`
    const inTeam = specAt('Team', 'crew', revision)?.members.includes(caller)
    const granted = grantsAt(route, revision, time).some(
      ({ subjects, tools = ['*'] }) =>
        (subjects.includes(caller) || (inTeam && subjects.includes('team:crew'))) && matches(tools, tool),
    )
    const filtered = matches(specAt('ToolRoute', route, revision)?.toolFilter?.deny ?? [], tool)
    const blocked = specAt('Block', 'barred', revision)?.subjects.includes(caller)
    return granted && !filtered && !blocked ? pathAt(route, revision) : undefined
  }

  /** The tuples on a route itself, as `user relation`. One whose `version` changes is deleted and written again. */
  function tuplesAt(route: string, revision: number) {
    const path = pathAt(route, revision)
    const tuples = new Map<string, { version: string | number; expiresAt: number }>()
    if (!path) return tuples
    for (const { subjects, tools, expiresAt: given } of grantsAt(route, revision, 0)) {
      for (const subject of subjects) {
        const tuple = `${subject} ${tools ? 'tool_caller' : 'caller'}`
        const expiresAt = Math.max(given ? Date.parse(given) : Infinity, tuples.get(tuple)?.expiresAt ?? 0)
        tuples.set(tuple, { version: expiresAt, expiresAt })
      }
    }
    return tuples.set('config served_as', { version: path, expiresAt: Infinity })
  }

  const head: number = revisions.at(-1).number
  const routes: string[] = objects
    .filter(({ kind, namespace }) => kind === 'ToolRoute' && namespace === 'default')
    .map(({ name }) => name)
  return { revisions, objects, head, routes, specAt, pathAt, grantsAt, tuplesAt, verdict }
}

export const grantNames = (route: string) => [`${route}-a`, `${route}-b`]

export type History = Awaited<ReturnType<typeof readHistory>>

/** No revision is committed before its time, so none later than this can have been seen. */
export const newestAt = ({ revisions }: History, time: number): number =>
  revisions.findLast(({ at }) => at <= time)?.number ?? 0
