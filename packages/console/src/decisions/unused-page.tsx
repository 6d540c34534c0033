import { useQuery } from '@tanstack/react-query'
import { ApiError, type Client, type UnusedGrant, type UnusedQuery } from '@toolplane/client'
import { useAsOf, useParam } from '../data/address.ts'
import { startOf } from '../data/dates.ts'
import { limit, useLatestRevision } from '../data/queries.ts'
import { useMayChange, useSession } from '../session/session.ts'
import { ExactParam, SelectParam } from '../ui/field.tsx'
import { PanelLink, RouteLink } from '../ui/links.tsx'
import { Page } from '../ui/page.tsx'
import { Empty, Loaded } from '../ui/states.tsx'
import { Table } from '../ui/table.tsx'
import { Badge, Name, Names, Time } from '../ui/text.tsx'
import { Gaps } from './decision-log.tsx'

const windows = {
  '1d': 'Last day',
  '7d': 'Last 7 days',
  '': 'Last 30 days',
  '90d': 'Last 90 days',
  all: 'The whole log',
}

function Narrow({ grant, since }: { grant: UnusedGrant; since?: string }) {
  const { kind, namespace, name, target, narrower, kept } = grant
  // The report on one route, which the panel reads, may find a way to cut what this one keeps.
  if (!useMayChange(namespace) || !(narrower ?? kept)) return null
  return (
    <PanelLink panel="narrow" args={{ name, [kind === 'ToolGrant' ? 'route' : 'agent']: target, since }}>
      Narrow
    </PanelLink>
  )
}

/** A log that is shorter than the window is judged whole. */
async function readReport(client: Client, span: UnusedQuery, signal: AbortSignal) {
  try {
    return { ...(await client.unused({ ...span, limit, signal })), soFar: span.soFar }
  } catch (error) {
    if (!(error instanceof ApiError && error.problem.type.endsWith(':window-too-long'))) throw error
    return { ...(await client.unused({ soFar: true, limit, signal })), soFar: true }
  }
}

export function UnusedPage() {
  const { client } = useSession()
  const [window] = useParam('window')
  const [start] = useParam('since')
  const span = start
    ? { since: startOf(start) }
    : window === 'all'
      ? { soFar: true }
      : { days: Number.parseInt(window || '30d', 10) }
  // The report reads the log, so only a new revision is worth running it again.
  const { data: revision } = useLatestRevision()
  const query = useQuery({
    queryKey: ['unused', span, revision],
    queryFn: ({ signal }) => readReport(client, span, signal),
    placeholderData: (earlier) => earlier,
  })
  return (
    <Page
      title="Unused access"
      about="Grants that give more than their holders have used."
      actions={
        <>
          {!start && <SelectParam name="window" label="Window" labels={windows} />}
          <ExactParam name="since" label="Since" example="2030-01-31" />
        </>
      }
    >
      {useAsOf() && <p className="notice">This report is always of the present.</p>}
      <Loaded query={query}>
        {({ items, gaps, since, soFar }) => (
          <>
            {soFar && (
              <p className="notice warn">
                The decision log reaches back only to <Time>{since}</Time>. This is what has not been used
                since then, of new grants too, so it may be early to narrow them.
              </p>
            )}
            <Gaps gaps={gaps} />
            <Table
              label="Unused grants"
              rows={items}
              keyOf={({ namespace, name }) => `${namespace}/${name}`}
              empty={
                <Empty title="Nothing is unused">
                  {!soFar && 'Only grants older than the window are judged. The whole log covers newer ones.'}
                </Empty>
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
                  width: '22%',
                  cell: ({ unusedSubjects }) => <Names names={unusedSubjects} />,
                },
                { title: 'Unused tools', cell: ({ unusedTools }) => <Names names={unusedTools} /> },
                {
                  title: 'Action',
                  width: 80,
                  align: 'right',
                  cell: (grant) => <Narrow grant={grant} since={soFar ? undefined : since} />,
                },
              ]}
            />
          </>
        )}
      </Loaded>
    </Page>
  )
}
