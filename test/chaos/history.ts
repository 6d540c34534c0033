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

  const head: number = revisions.at(-1).number
  const routes: string[] = objects.filter(({ kind }) => kind === 'ToolRoute').map(({ name }) => name)
  return { revisions, objects, head, routes, specAt, pathAt, grantsAt, verdict }
}

export const grantNames = (route: string) => [`${route}-a`, `${route}-b`]

export type History = Awaited<ReturnType<typeof readHistory>>
