import { useQuery } from '@tanstack/react-query'
import type { UnusedGrant } from '@toolplane/client'
import { useAsOf, useParam } from '../data/address.ts'
import { limit, useLatestRevision } from '../data/queries.ts'
import { useMayChange, useSession } from '../session/session.ts'
import { SelectParam } from '../ui/field.tsx'
import { PanelLink, RouteLink } from '../ui/links.tsx'
import { Page } from '../ui/page.tsx'
import { Empty, Loaded } from '../ui/states.tsx'
import { Table } from '../ui/table.tsx'
import { Badge, Name, Names, Time } from '../ui/text.tsx'
import { Gaps } from './decision-log.tsx'

const windows = { '1d': 'Last day', '7d': 'Last 7 days', '': 'Last 30 days', '90d': 'Last 90 days' }

const Narrow = ({ grant: { namespace, name, narrower }, days }: { grant: UnusedGrant; days: number }) =>
  useMayChange(namespace) &&
  narrower && (
    <PanelLink panel="narrow" args={{ namespace, name, days }}>
      Narrow
    </PanelLink>
  )

export function UnusedPage() {
  const { client } = useSession()
  const days = Number.parseInt(useParam('window')[0] || '30d', 10)
  // The report reads the log, so only a new revision is worth running it again.
  const { data: revision } = useLatestRevision()
  const query = useQuery({
    queryKey: ['unused', days, revision],
    queryFn: ({ signal }) => client.unused({ days, limit, signal }),
    placeholderData: (earlier) => earlier,
  })
  return (
    <Page
      title="Unused access"
      about="Grants that give more than their holders have used."
      actions={<SelectParam name="window" label="Window" labels={windows} />}
    >
      {useAsOf() && <p className="notice">This report is always of the present.</p>}
      <Loaded query={query}>
        {({ items, gaps, since, reachesFrom }) => (
          <>
            {Date.parse(reachesFrom) > Date.parse(since) && (
              <p className="notice warn">
                The log reaches back only to <Time>{reachesFrom}</Time>, so earlier use does not count.
              </p>
            )}
            <Gaps gaps={gaps} />
            <Table
              label="Unused grants"
              rows={items}
              keyOf={({ namespace, name }) => `${namespace}/${name}`}
              empty={
                <Empty title="Nothing is unused">No grant gives more than was used in this window.</Empty>
              }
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
                  cell: ({ unusedSubjects }) => <Names names={unusedSubjects} most={2} />,
                },
                { title: 'Unused tools', cell: ({ unusedTools }) => <Names names={unusedTools} most={2} /> },
                {
                  title: 'Action',
                  width: 80,
                  align: 'right',
                  cell: (grant) => <Narrow grant={grant} days={days} />,
                },
              ]}
            />
          </>
        )}
      </Loaded>
    </Page>
  )
}
