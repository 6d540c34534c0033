import type { Kind, Resource } from '@toolplane/client'
import { upstreamFaultOf } from '@toolplane/client/caveats'
import { describeScope, type GrantScope, grantTermsOf, traitsOf } from '@toolplane/model/schemaless'
import { readyCondition } from './readiness.ts'
import { columns } from './terminal/output.ts'

type Cell = string | number | undefined
type Columns<K extends Kind> = Record<string, (resource: Resource<K>) => Cell>

const shownItems = 3

function some(items: string[] = []): string {
  const more = items.length > shownItems ? [`+${items.length - shownItems} more`] : []
  return [...items.slice(0, shownItems), ...more].join(',')
}

const toolsCell = (scope: GrantScope): string =>
  grantTermsOf(scope) ? describeScope(scope) : some(scope.tools ?? ['(all)'])

/** `Serving` would be true of a route whose upstream fails, and would mislead. */
function reasonOf(resource: Resource): Cell {
  const ready = readyCondition(resource)
  return ((ready?.status === 'True' && upstreamFaultOf(resource)) || ready)?.reason
}

const routeTools = ({ status: { tools, awaitingApproval } }: Resource): Cell =>
  awaitingApproval ? `${tools?.length ?? 0} (${awaitingApproval} to approve)` : tools?.length

const roleColumns: Columns<'RoleGrant' | 'ClusterRoleGrant'> = { ROLE: ({ spec }) => spec?.role }

const kindColumns: { [K in Kind]?: Columns<K> } = {
  ToolRoute: { TOOLS: routeTools, URL: ({ status }) => status.url },
  Toolset: { ROUTES: ({ status }) => status.routes?.length, URL: ({ status }) => status.url },
  ToolServer: { URL: ({ status }) => status.url },
  ToolGateway: { URL: ({ status }) => status.url },
  RoutePolicy: { 'SERVER-ID': ({ spec }) => spec?.serverId },
  GatewayPolicy: { AUTH: ({ spec }) => spec?.auth?.mode },
  AgentGrant: { AGENT: ({ spec }) => spec?.agent },
  RoleGrant: roleColumns,
  ClusterRoleGrant: roleColumns,
}

/** The columns that follow from a kind's descriptor. */
function traitColumns(kind: Kind): Columns<Kind> {
  const { onRoute, subjects = [], tools, expires } = traitsOf(kind)
  const field = <Value>({ spec }: Resource, name: string) =>
    (spec as Record<string, Value> | undefined)?.[name]
  return {
    ...(onRoute && { ROUTE: (one) => field(one, 'route') }),
    ...Object.fromEntries(
      subjects.map((name) => [name.toUpperCase(), (one: Resource) => some(field(one, name))]),
    ),
    ...(onRoute && tools && { TOOLS: (one) => one.spec && toolsCell(one.spec as GrantScope) }),
    ...(expires && { EXPIRES: (one) => field(one, 'expiresAt') }),
  }
}

export function resourceTable(kind: Kind, resources: Resource[], withNamespace: boolean): string[] {
  const all: Columns<Kind> = {
    ...(withNamespace && { NAMESPACE: ({ metadata }) => metadata.namespace }),
    NAME: ({ metadata }) => metadata.name,
    READY: (resource) => readyCondition(resource)?.status,
    REASON: reasonOf,
    ...(kindColumns[kind] as Columns<Kind>),
    ...traitColumns(kind),
  }
  const cells = Object.values(all)
  const rows = resources.map((resource) => cells.map((cell) => String(cell(resource) ?? '') || '-'))
  return columns([Object.keys(all), ...rows])
}
