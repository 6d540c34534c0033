import type { OwnDecision } from '@toolplane/client'
import type { PanelArguments } from '../data/address.ts'
import { Verdict } from '../decisions/verdict.tsx'
import { Outcome, Steps } from '../decisions/why-panel.tsx'
import { PageLink, PanelLink } from '../ui/links.tsx'
import { Facts, Section } from '../ui/page.tsx'
import { Empty, Loaded } from '../ui/states.tsx'
import { LiveTable } from '../ui/table.tsx'
import { Name, reveal, Time } from '../ui/text.tsx'
import { useOwn } from './own-query.ts'

// A client also sends lists and pings unbidden, which are of interest only when refused.
const isOfInterest = ({ tool, allowed }: OwnDecision) => tool !== undefined || !allowed

export function RecentCalls() {
  const query = useOwn(['decisions'], (client, call) => client.me.decisions({ ...call, limit: 200 }))
  return (
    <Section title="Your recent calls">
      <Loaded query={query}>
        {({ items }) => (
          <LiveTable<OwnDecision>
            label="Your recent calls"
            rows={items.filter(isOfInterest)}
            keyOf={({ id }) => id}
            empty={<Empty title="You have made no calls lately" />}
            columns={[
              { title: 'Time', width: 190, cell: ({ time }) => <Time>{time}</Time> },
              { title: 'Verdict', width: 110, cell: (decision) => <Verdict {...decision} /> },
              { title: 'Route', cell: ({ route }) => route && <Name>{route}</Name> },
              {
                title: 'Call',
                cell: ({ tool, method = '', agent }) => (
                  <>
                    <Name>{tool ?? method}</Name>{' '}
                    {agent && <span className="muted">via {reveal(agent)}</span>}
                  </>
                ),
              },
              {
                title: 'Explain',
                width: 76,
                align: 'right',
                cell: ({ id }) => (
                  <PanelLink panel="why-mine" args={{ decision: id }}>
                    Why?
                  </PanelLink>
                ),
              },
            ]}
          />
        )}
      </Loaded>
    </Section>
  )
}

export function OwnWhyPanel({ decision: id = '' }: PanelArguments) {
  const query = useOwn(['why', id], (client, call) => client.me.explainDecision(id, call))
  return (
    <Loaded query={query}>
      {({ allowed, reason, steps, decision, ask }) => (
        <>
          <Outcome allowed={allowed} reason={reason} />
          <Facts
            facts={{
              Route: decision?.route && <Name>{decision.route}</Name>,
              Tool: decision?.tool && <Name>{decision.tool}</Name>,
              Agent: decision?.agent && <Name>{decision.agent}</Name>,
              Time: decision && <Time>{decision.time}</Time>,
              Decision: <code>{id}</code>,
            }}
          />
          {steps.length > 0 && <Steps steps={steps} />}
          {ask && (
            <div className="actions">
              <PageLink className="button primary" to={`/request/${ask.route}`} params={{ tool: ask.tool }}>
                Ask for access
              </PageLink>
            </div>
          )}
        </>
      )}
    </Loaded>
  )
}
