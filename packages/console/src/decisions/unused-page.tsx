import { useQuery } from '@tanstack/react-query'
import { ApiError, type UnusedGrant } from '@toolplane/client'
import { useAsOf, useParam } from '../data/address.ts'
import { limit, useLatestRevision } from '../data/queries.ts'
import { useMayChange, useSession } from '../session/session.ts'
import { ExactParam, SelectParam } from '../ui/field.tsx'
import { PanelLink, RouteLink } from '../ui/links.tsx'
import { Page } from '../ui/page.tsx'
import { Empty, Loaded } from '../ui/states.tsx'
import { Table } from '../ui/table.tsx'
import { Badge, Name, Names } from '../ui/text.tsx'
import { Gaps } from './decision-log.tsx'

const windows = { '1d': 'Last day', '7d': 'Last 7 days', '': 'Last 30 days', '90d': 'Last 90 days' }

const Narrow = ({ grant: { namespace, name, narrower }, since }: { grant: UnusedGrant; since: string }) =>
  useMayChange(namespace) &&
  narrower && (
    <PanelLink panel="narrow" args={{ namespace, name, since }}>
      Narrow
    </PanelLink>
  )

const tooSoon = (
  <div className="card">
    <Empty title="The decision log does not reach back that far">Choose a shorter window.</Empty>
  </div>
)

export function UnusedPage() {
  const { client } = useSession()
  const days = Number.parseInt(useParam('window')[0] || '30d', 10)
  const [start] = useParam('since')
  const span = start ? { since: start } : { days }
  // The report reads the log, so only a new revision is worth running it again.
  const { data: revision } = useLatestRevision()
  const query = useQuery({
    queryKey: ['unused', span, revision],
    queryFn: ({ signal }) => client.unused({ ...span, limit, signal }),
    placeholderData: (earlier) => earlier,
  })
  return (
    <Page
      title="Unused access"
      about="Grants that give more than their holders have used."
      actions={
        <>
          {!start && <SelectParam name="window" label="Window" labels={windows} />}
          <ExactParam name="since" label="Since" example="2030-01-01T00:00:00Z" />
        </>
      }
    >
      {useAsOf() && <p className="notice">This report is always of the present.</p>}
      {query.error instanceof ApiError && query.error.problem.type.endsWith(':window-too-long') ? (
        tooSoon
      ) : (
        <Loaded query={query}>
          {({ items, gaps, since }) => (
            <>
              <Gaps gaps={gaps} />
              <Table
                label="Unused grants"
                rows={items}
                keyOf={({ namespace, name }) => `${namespace}/${name}`}
                empty={<Empty title="Nothing is unused">Only grants older than the window are judged.</Empty>}
                columns={[
                  { title: 'Grant', width: '16%', cell: ({ name }) => name },
                  {
                    title: 'On',
                    width: '16%',
                    cell: ({ kind, target }) =>
                      kind === 'ToolGrant' ? <RouteLink route={target} /> : <Name>{`agent:${target}`}</Name>,
                  },
                  {
                    title: 'Use',
                    width: 120,
                    cell: ({ used }) => (
                      <Badge tone={used ? 'plain' : 'warn'}>{used ? 'Partly used' : 'Not used'}</Badge>
                    ),
                  },
                  {
                    title: 'Unused by',
                    width: '18%',
                    cell: ({ unusedSubjects }) => <Names names={unusedSubjects} />,
                  },
                  { title: 'Unused tools', cell: ({ unusedTools }) => <Names names={unusedTools} /> },
                  {
                    title: 'Action',
                    width: 80,
                    align: 'right',
                    cell: (grant) => <Narrow grant={grant} since={since} />,
                  },
                ]}
              />
            </>
          )}
        </Loaded>
      )}
    </Page>
  )
}
