// These rules read what each package declares. The linter holds its imports to that.

export interface Workspace {
  /** Without the scope. */
  name: string
  isService: boolean
  dependencies: string[]
  /** The paths that others may import. */
  exports?: string[]
}

const mayStartServices = ['cli', 'dev-env']

const databasePackages = ['store', 'pg', 'drizzle-orm', '@electric-sql/pglite']
const withoutDatabase = ['authz-bridge', 'catalog-prober', 'gateway-agent', 'local-gateway', 'toolset-server']

/** Pure packages, and the workspaces that each may use. */
const pure: Record<string, string[]> = {
  model: [],
  api: ['model'],
  manifests: ['model', 'api'],
  audit: ['model', 'api', 'manifests'],
  importers: ['model', 'api', 'manifests'],
  'proxy-config': ['model', 'gateway-protocol'],
}

export function brokenImportRules(workspaces: Workspace[]): string[] {
  const byName = new Map(workspaces.map((workspace) => [workspace.name, workspace]))

  function reachedFrom({ dependencies }: Workspace): Set<string> {
    const reached = new Set(dependencies)
    for (const name of reached) for (const next of byName.get(name)?.dependencies ?? []) reached.add(next)
    return reached
  }

  function objection(name: string, dependency: string): string | undefined {
    const target = byName.get(dependency)
    if (target?.isService && !mayStartServices.includes(name)) return 'only cli and dev-env import services'
    if (dependency === 'dev-env' && name !== 'cli') return 'only cli imports dev-env'
    if (dependency === 'cli') return 'nothing imports cli'
    if (target && pure[name]?.includes(dependency) === false) return `${name} is pure`
    return undefined
  }

  return workspaces.flatMap((workspace) => {
    const { name, dependencies } = workspace
    const reached = reachedFrom(workspace)
    const broken = dependencies.flatMap((dependency) => {
      const rule = objection(name, dependency)
      return rule ? `${name} depends on ${dependency}: ${rule}` : []
    })
    if (name in pure && workspace.exports?.some((path) => path.includes('*')))
      broken.push(`${name} exports a pattern: a pure package names each path that others may import`)
    if (reached.has(name)) broken.push(`${name} depends on itself through other packages`)
    const database = withoutDatabase.includes(name) && databasePackages.find((other) => reached.has(other))
    if (database) broken.push(`${name} reaches ${database}: it must never touch the database`)
    if (workspace.isService && reached.has('store') && reached.has('probe'))
      broken.push(`${name} reaches store and probe: what holds the database must never dial a tenant's URL`)
    return broken
  })
}
