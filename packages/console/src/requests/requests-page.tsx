import type { AccessRequestAnswer } from '@toolplane/client'
import type { RequestState } from '@toolplane/model/schemaless'
import { partition, upperFirst } from 'es-toolkit'
import { allPages } from '../data/queries.ts'
import { useOwn } from '../me/own-query.ts'
import { PageLink } from '../ui/links.tsx'
import { Page, Section } from '../ui/page.tsx'
import { Empty, Loaded } from '../ui/states.tsx'
import { Table } from '../ui/table.tsx'
import { Badge, Name, Names, reveal, Time, type Tone } from '../ui/text.tsx'

const tones: Record<RequestState, Tone> = {
  pending: 'warn',
  approved: 'good',
  denied: 'bad',
  cancelled: 'plain',
  lapsed: 'plain',
}

export const State = ({ state, breakGlass }: AccessRequestAnswer) => (
  <Badge tone={breakGlass ? 'warn' : tones[state]}>{breakGlass ? 'Break-glass' : upperFirst(state)}</Badge>
)

/** People choose their own display names, so the subject comes first. */
export const Requester = ({ requester, displayName }: AccessRequestAnswer) => (
  <>
    <Name>{requester}</Name>{' '}
    {displayName && !requester.endsWith(`:${displayName}`) && (
      <span className="muted">{reveal(displayName)}</span>
    )}
  </>
)

/** For the menu. */
export function WaitingCount() {
  const { data } = useOwn(
    ['pending'],
    (client, call) => client.requests.list({ ...call, state: 'pending' }),
    15_000,
  )
  const count = data?.items.filter(({ mayJudge }) => mayJudge).length
  return !!count && <Badge tone="warn">{count}</Badge>
}

const Requests = ({ title, rows, none }: { title: string; rows: AccessRequestAnswer[]; none: string }) => (
  <Section title={title}>
    <Table<AccessRequestAnswer>
      label={title}
      rows={rows}
      keyOf={({ id }) => id}
      empty={<Empty title={none} />}
      columns={[
        { title: 'Asked', width: 112, cell: ({ createdAt }) => <Time>{createdAt}</Time> },
        { title: 'State', width: 120, cell: (request) => <State {...request} /> },
        { title: 'Requester', width: '27%', cell: (request) => <Requester {...request} /> },
        { title: 'Route', cell: ({ route }) => <Name>{route}</Name> },
        { title: 'Tools', cell: ({ tools }) => <Names names={tools} most={2} /> },
        { title: 'For', width: 70, cell: ({ duration }) => duration },
        {
          title: 'Action',
          width: 80,
          align: 'right',
          cell: ({ id, mayJudge }) => (
            <PageLink to={`/requests/${id}`}>{mayJudge ? 'Review' : 'Open'}</PageLink>
          ),
        },
      ]}
    />
  </Section>
)

export function RequestsPage() {
  const query = useOwn(['requests'], (client, call) =>
    allPages((page) => client.requests.list({ ...call, ...page })),
  )
  return (
    <Page title="Requests" about="The requests for access that you made, or may approve.">
      <Loaded query={query}>
        {({ items }) => {
          const [waiting, others] = partition(items, ({ mayJudge }) => mayJudge)
          return (
            <>
              <Requests title="Waiting for you" rows={waiting} none="No request waits for you" />
              <Requests title="Yours, and those that are closed" rows={others} none="There are none" />
            </>
          )
        }}
      </Loaded>
    </Page>
  )
}
