import { useInfiniteQuery } from '@tanstack/react-query'
import type { Decision, DecisionPage, DecisionSearch } from '@toolplane/client'
import { limits } from '@toolplane/model/schemaless'
import { Pause, Play } from 'lucide-react'
import { useState } from 'react'
import { queryClient } from '../data/query-client.ts'
import { useSession } from '../session/session.ts'
import { ExactParam, SelectParam } from '../ui/field.tsx'
import { PanelLink, RouteLink, ToolsetLink } from '../ui/links.tsx'
import { Empty, Loaded } from '../ui/states.tsx'
import { type Column, Table } from '../ui/table.tsx'
import { Name, Names, reveal, Time } from '../ui/text.tsx'
import { argumentsOf, describeOutcome, outcomeLabels } from './call-details.ts'
import { useDecisionFilter } from './decision-filter.ts'
import { describeReason } from './reasons.ts'
import { Verdict } from './verdict.tsx'

const columns: Column<Decision>[] = [
  { title: 'Time', width: 168, cell: ({ time }) => <Time>{time}</Time> },
  {
    title: 'Verdict',
    width: 104,
    cell: (decision) => <Verdict {...decision} />,
  },
  {
    title: 'Caller',
    width: '27%',
    cell: ({ caller = 'no one', agent }) => (
      <>
        <Name>{caller}</Name> {agent && <span className="muted">via {reveal(agent)}</span>}
      </>
    ),
  },
  { title: 'Route', width: '13%', cell: ({ route }) => route && <RouteLink route={route} /> },
  { title: 'Toolset', width: '11%', cell: ({ toolset }) => toolset && <ToolsetLink toolset={toolset} /> },
  {
    title: 'Call',
    cell: ({ tool, method = '', prompt, resource = prompt }) =>
      tool ? (
        <Name>{tool}</Name>
      ) : (
        <>
          {resource && <Name>{resource}</Name>} <span className="muted">{reveal(method)}</span>
        </>
      ),
  },
  {
    title: 'Arguments',
    cell: (decision) =>
      decision.arguments && <Names names={argumentsOf(decision)} most={limits.loggedArguments} />,
  },
  {
    title: 'Result',
    width: 116,
    cell: (decision) =>
      decision.allowed ? (
        describeOutcome(decision)
      ) : (
        <span title={describeReason(decision.reason)}>{decision.reason.replaceAll('_', ' ')}</span>
      ),
  },
  {
    title: 'Explain',
    width: 76,
    align: 'right',
    cell: ({ id }) => (
      <PanelLink panel="why" args={{ decision: id }}>
        Why?
      </PanelLink>
    ),
  },
]

/** These are shown only if some decision has the field. */
const occasional: Partial<Record<string, keyof Decision>> = {
  Toolset: 'toolset',
  Arguments: 'arguments',
}

const columnsFor = (route: string | undefined, pages: DecisionPage[]) =>
  columns.filter(({ title }) => {
    const field = occasional[title]
    return field ? pages.some(({ items }) => items.some((item) => item[field])) : title !== 'Route' || !route
  })

export const Gaps = ({ gaps: [newest] }: Pick<DecisionPage, 'gaps'>) =>
  newest && (
    <p className="notice warn">
      The log has gaps: a bridge could not keep some decisions, most recently at{' '}
      <Time>{newest.open ? newest.from : newest.to}</Time>.
    </p>
  )

/** They hold still under the pointer, so that a click meets the row that it was aimed at. */
function Rows({ route, pages }: { route?: string; pages: DecisionPage[] }) {
  const [held, setHeld] = useState<DecisionPage[]>()
  const shown = held ?? pages
  return (
    <>
      <Table
        label="Decisions"
        rows={shown.flatMap(({ items }) => items)}
        columns={columnsFor(route, shown)}
        keyOf={({ id }) => id}
        onPointing={(pointing) => setHeld(pointing ? pages : undefined)}
        empty={<Empty title="No decisions match">Each request that reaches a gateway appears here.</Empty>}
      />
      {shown[0]?.items[0]?.id !== pages[0]?.items[0]?.id && (
        <p className="notice floating" role="status">
          Newer decisions appear when the pointer leaves the log.
        </p>
      )}
    </>
  )
}

const verdicts = { '': 'Any verdict', refused: 'Refused', allowed: 'Allowed' }

export function DecisionLog({ route, until }: Pick<DecisionSearch, 'route' | 'until'>) {
  const { client } = useSession()
  const [paused, setPaused] = useState(false)
  const filter = { route, until, ...useDecisionFilter() }
  const queryKey = ['decisions', filter]
  const query = useInfiniteQuery({
    queryKey,
    queryFn: ({ pageParam: cursor, signal }) => client.decisions({ ...filter, cursor, signal }),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: ({ next }) => next,
    // Reading the newest page costs the same at any rate of calls, which following them all would not.
    refetchInterval: !paused && !until && 1500,
    gcTime: 0,
  })
  function toggle() {
    if (paused) void queryClient.resetQueries({ queryKey })
    setPaused(!paused)
  }
  function showOlder() {
    setPaused(true)
    void query.fetchNextPage()
  }
  return (
    <>
      <div className="toolbar">
        <SelectParam name="verdict" label="Verdict" labels={verdicts} />
        <ExactParam name="caller" label="Caller" example="user:alice" />
        <ExactParam name="agent" label="Agent" example="any" />
        <ExactParam name="tool" label="Tool" example="any" />
        <ExactParam name="toolset" label="Toolset" example="namespace/name" />
        <ExactParam name="method" label="Method" example="resources/read" />
        <ExactParam name="prompt" label="Prompt" example="any" />
        <ExactParam name="resource" label="Resource" example="any URI" />
        <ExactParam name="argument" label="Argument" example="name=value" />
        <SelectParam name="outcome" label="Outcome" labels={{ '': 'Any outcome', ...outcomeLabels }} />
        {!until && (
          <button type="button" className="end" onClick={toggle}>
            {paused ? <Play /> : <Pause />} {paused ? 'Resume' : 'Pause'}
          </button>
        )}
      </div>
      <Loaded query={query}>
        {({ pages }) => (
          <>
            <Gaps gaps={pages[0]?.gaps ?? []} />
            <Rows route={route} pages={pages} />
            {query.hasNextPage && (
              <button type="button" className="more" disabled={query.isFetchingNextPage} onClick={showOlder}>
                Show older
              </button>
            )}
          </>
        )}
      </Loaded>
    </>
  )
}
