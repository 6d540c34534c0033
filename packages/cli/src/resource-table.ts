import type { Kind, Resource } from '@toolplane/client'
import { readyCondition } from './readiness.ts'
import { columns } from './terminal/output.ts'

type Cell = string | number | undefined
type Columns<K extends Kind> = Record<string, (resource: Resource<K>) => Cell>

const shownItems = 3

function some(items: string[] = []): string {
  const more = items.length > shownItems ? [`+${items.length - shownItems} more`] : []
  return [...items.slice(0, shownItems), ...more].join(',')
}

const roleColumns: Columns<'RoleGrant' | 'ClusterRoleGrant'> = {
  ROLE: ({ spec }) => spec?.role,
  SUBJECTS: ({ spec }) => some(spec?.subjects),
}

const kindColumns: { [K in Kind]?: Columns<K> } = {
  ToolRoute: { TOOLS: ({ status }) => status.tools?.length, URL: ({ status }) => status.url },
  ToolServer: { URL: ({ status }) => status.url },
  ToolGateway: { URL: ({ status }) => status.url },
  RoutePolicy: { 'SERVER-ID': ({ spec }) => spec?.serverId },
  GatewayPolicy: { AUTH: ({ spec }) => spec?.auth?.mode },
  ToolGrant: {
    ROUTE: ({ spec }) => spec?.route,
    SUBJECTS: ({ spec }) => some(spec?.subjects),
    TOOLS: ({ spec }) => spec && some(spec.tools ?? ['(all)']),
    EXPIRES: ({ spec }) => spec?.expiresAt,
  },
  AgentGrant: {
    AGENT: ({ spec }) => spec?.agent,
    SUBJECTS: ({ spec }) => some(spec?.subjects),
    EXPIRES: ({ spec }) => spec?.expiresAt,
  },
  RoleGrant: roleColumns,
  ClusterRoleGrant: roleColumns,
  Team: { MEMBERS: ({ spec }) => some(spec?.members) },
  Block: { SUBJECTS: ({ spec }) => some(spec?.subjects) },
}

export function resourceTable(kind: Kind, resources: Resource[], withNamespace: boolean): string[] {
  const all: Columns<Kind> = {
    ...(withNamespace && { NAMESPACE: ({ metadata }) => metadata.namespace }),
    NAME: ({ metadata }) => metadata.name,
    READY: (resource) => readyCondition(resource)?.status,
    REASON: (resource) => readyCondition(resource)?.reason,
    ...(kindColumns[kind] as Columns<Kind>),
  }
  const cells = Object.values(all)
  const rows = resources.map((resource) => cells.map((cell) => String(cell(resource) ?? '') || '-'))
  return columns([Object.keys(all), ...rows])
}
