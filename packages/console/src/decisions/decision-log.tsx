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
import { type Column, LiveTable } from '../ui/table.tsx'
import { Name, Names, reveal, Time, Wrappable } from '../ui/text.tsx'
import { argumentsOf, describeOutcome, outcomeLabels } from './call-details.ts'
import { useDecisionFilter } from './decision-filter.ts'
import { describeReason } from './reasons.ts'
import { Verdict } from './verdict.tsx'

function Call({ decision }: { decision: Decision }) {
  const { tool, method = '', prompt, resource = prompt } = decision
  const name = tool ?? resource
  return (
    <>
      {name && <Name>{name}</Name>}{' '}
      {!tool && (
        <span className="muted">
          <Wrappable>{reveal(method)}</Wrappable>
        </span>
      )}
      {decision.arguments && <Names names={argumentsOf(decision)} most={limits.loggedArguments} />}
    </>
  )
}

const columns: Column<Decision>[] = [
  { title: 'Time', width: 168, cell: ({ time }) => <Time>{time}</Time> },
  {
    title: 'Verdict',
    width: 100,
    cell: (decision) => <Verdict {...decision} />,
  },
  {
    title: 'Caller',
    width: '23%',
    cell: ({ caller = 'no one', agent, toolset }) => (
      <>
        <Name>{caller}</Name> {agent && <span className="muted">via {reveal(agent)}</span>}
        {toolset && (
          <small>
            Toolset <ToolsetLink toolset={toolset} />
          </small>
        )}
      </>
    ),
  },
  { title: 'Route', width: '14%', cell: ({ route }) => route && <RouteLink route={route} /> },
  { title: 'Call', cell: (decision) => <Call decision={decision} /> },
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
    width: 68,
    align: 'right',
    cell: ({ id }) => (
      <PanelLink panel="why" args={{ decision: id }}>
        Why?
      </PanelLink>
    ),
  },
]

export const Gaps = ({ gaps: [newest] }: Pick<DecisionPage, 'gaps'>) =>
  newest && (
    <p className="notice warn">
      The log has gaps: a bridge could not keep some decisions, most recently at{' '}
      <Time>{newest.open ? newest.from : newest.to}</Time>.
    </p>
  )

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
            <LiveTable
              label="Decisions"
              rows={pages.flatMap(({ items }) => items)}
              columns={columns.filter(({ title }) => title !== 'Route' || !route)}
              keyOf={({ id }) => id}
              empty={
                <Empty title="No decisions match">
                  Each request that reaches a gateway appears here. Caller takes a whole subject, such as
                  user:alice.
                </Empty>
              }
            />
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
