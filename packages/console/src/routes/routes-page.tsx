import type { Resource } from '@toolplane/client'
import { mapValues } from 'es-toolkit'
import { useOwnNamespace } from '../changes/placement.tsx'
import { useParam } from '../data/address.ts'
import { resourceKey, useObjects, useRead } from '../data/queries.ts'
import { SearchParam, SelectParam } from '../ui/field.tsx'
import { PageLink, PanelLink } from '../ui/links.tsx'
import { Page } from '../ui/page.tsx'
import { Empty, Loaded } from '../ui/states.tsx'
import { type Column, Table } from '../ui/table.tsx'
import { counted, includesText } from '../ui/text.tsx'
import { AwaitingApproval, Readiness, standingOf, standings, upstreamOf, WhyNotReady } from './readiness.tsx'

type Route = Resource<'ToolRoute'>

const columns: Column<Route>[] = [
  {
    title: 'Route',
    width: '24%',
    cell: (route) => (
      <PageLink className="title" to={`/routes/${resourceKey(route)}`}>
        <span className="muted">{route.metadata.namespace}/</span>
        {route.metadata.name}
      </PageLink>
    ),
  },
  {
    title: 'Status',
    width: 156,
    cell: (route) => (
      <span className="names">
        <Readiness object={route} />
        <AwaitingApproval object={route} />
      </span>
    ),
  },
  {
    title: 'Upstream',
    cell: (route) => <WhyNotReady object={route} otherwise={upstreamOf(route)} />,
  },
  { title: 'Tools', width: 70, align: 'right', cell: ({ status }) => status.tools?.length ?? '–' },
  { title: 'Gateway', width: 180, cell: ({ status }) => <span className="muted">{status.gateway}</span> },
  { title: 'Manager', width: 96, cell: ({ metadata }) => <span className="muted">{metadata.manager}</span> },
]

const statuses = { ...mapValues(standings, ({ label }) => label), awaiting: 'Awaiting approval' }

const hasStatus = (route: Route, status: string): boolean =>
  status === 'awaiting' ? !!route.status.awaitingApproval : standingOf(route) === status

/** Such as `, 2 not ready, 1 awaiting approval`. */
const troubles = (routes: Route[]): string[] =>
  Object.entries(statuses).flatMap(([status, label]) => {
    const count = routes.filter((route) => hasStatus(route, status)).length
    return status !== 'ready' && count > 0 ? `, ${count.toLocaleString()} ${label.toLowerCase()}` : []
  })

function RouteList({ routes }: { routes: Route[] }) {
  const [search] = useParam('search')
  const [status] = useParam('status')
  const shown = routes.filter(
    (route) =>
      (!status || hasStatus(route, status)) &&
      includesText(
        [resourceKey(route), upstreamOf(route), route.status.tools, route.status.hiddenTools].join(' '),
        search,
      ),
  )
  const empty =
    routes.length > 0 ? (
      <Empty title="No route matches">The search looks at names, upstreams and tools.</Empty>
    ) : (
      <Empty title="No routes yet">
        Add an MCP server here, or with <code>toolplane add</code>.
      </Empty>
    )
  return (
    <>
      <div className="toolbar">
        <SearchParam name="search" label="Search routes and tools" />
        <SelectParam name="status" label="Status" labels={{ '': 'Any status', ...statuses }} />
        <span className="end muted" role="status">
          {shown.length < routes.length && `${shown.length.toLocaleString()} of `}
          {counted(routes.length, 'route')}
          {troubles(routes)}
        </span>
      </div>
      <Table label="Routes" rows={shown} columns={columns} keyOf={resourceKey} empty={empty} />
    </>
  )
}

const screenful = 40

/** The top of the list, while thousands of routes are still on their way. */
function FirstRoutes() {
  const { data } = useRead(['first routes'], (client, moment) =>
    client.list('ToolRoute', { limit: screenful, ...moment }),
  )
  return (
    data?.next && (
      <Table label="First routes" rows={data.items} columns={columns} keyOf={resourceKey} empty={null} />
    )
  )
}

export function RoutesPage() {
  const query = useObjects('ToolRoute')
  const [[search], [status]] = [useParam('search'), useParam('status')]
  const action = useOwnNamespace() && (
    <PanelLink className="button primary" panel="route">
      Add route
    </PanelLink>
  )
  return (
    <Page title="Routes" about="Each route publishes one MCP server through a gateway." actions={action}>
      {query.isPending && !search && !status && <FirstRoutes />}
      <Loaded query={query}>{(routes) => <RouteList routes={routes} />}</Loaded>
    </Page>
  )
}
