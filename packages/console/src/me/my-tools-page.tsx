import { type AccessRow, ApiError, type OwnRequestPolicy } from '@toolplane/client'
import { toolsetEntryName } from '@toolplane/client/client-entries'
import { maxBy } from 'es-toolkit'
import { useParam } from '../data/address.ts'
import { allPages } from '../data/queries.ts'
import { LinkedAccounts } from '../links/linked-accounts.tsx'
import { ClientConfig } from '../ui/client-config.tsx'
import { SearchParam } from '../ui/field.tsx'
import { PageLink } from '../ui/links.tsx'
import { Page, Section } from '../ui/page.tsx'
import { Empty, Loaded } from '../ui/states.tsx'
import { Table } from '../ui/table.tsx'
import { Badge, includesText, Name, Names, reveal, Time } from '../ui/text.tsx'
import { useOwn } from './own-query.ts'
import { RecentCalls } from './recent-calls.tsx'

// Someone may have thousands of tools, so these are read again less often.
const slowMs = 30_000

const Until = ({ expiresAt }: { expiresAt?: string }) =>
  expiresAt ? <Time>{expiresAt}</Time> : <span className="muted">No end</span>

const longest = ({ via }: AccessRow) =>
  maxBy(via, ({ expiresAt }) => (expiresAt ? Date.parse(expiresAt) : Infinity))

function Granted() {
  const query = useOwn(
    ['access'],
    (client, call) => allPages((page) => client.me.access({ ...call, ...page })),
    slowMs,
  )
  const [search] = useParam('search')
  return (
    <Section title="What you can call" actions={<SearchParam name="search" label="Search tools" />}>
      <Loaded query={query}>
        {({ items }) => (
          <Table<AccessRow>
            label="What you can call"
            rows={items.filter(({ route, tool }) => includesText(`${route} ${tool}`, search))}
            keyOf={({ route, tool }) => `${route} ${tool}`}
            empty={<Empty title={items.length > 0 ? 'Nothing matches' : 'You have no tools yet'} />}
            columns={[
              { title: 'Route', cell: ({ route }) => <Name>{route}</Name> },
              {
                title: 'Tool',
                cell: ({ tool, only }) => (
                  <>
                    <Name>{tool}</Name>{' '}
                    {only && (
                      <span className="muted" title={only}>
                        only with {reveal(only)}
                      </span>
                    )}
                  </>
                ),
              },
              { title: 'Until', width: 190, cell: (row) => <Until expiresAt={longest(row)?.expiresAt} /> },
            ]}
          />
        )}
      </Loaded>
    </Section>
  )
}

function Requestable() {
  const query = useOwn(
    ['request-policies'],
    (client, call) => allPages((page) => client.me.requestPolicies({ ...call, ...page })),
    slowMs,
  )
  return (
    <Loaded query={query}>
      {({ items }) =>
        items.length > 0 && (
          <Section title="What you may ask for">
            <Table<OwnRequestPolicy & { position: number }>
              label="What you may ask for"
              rows={items.map((item, position) => ({ ...item, position }))}
              keyOf={({ position }) => String(position)}
              empty={null}
              columns={[
                { title: 'Route', cell: ({ route }) => <Name>{route}</Name> },
                { title: 'Tools', cell: ({ tools }) => <Names names={tools} /> },
                { title: 'For up to', width: 100, cell: ({ maxDuration }) => maxDuration },
                {
                  title: 'Approval',
                  width: 140,
                  cell: ({ selfApprove }) =>
                    selfApprove ? <Badge tone="warn">Break-glass</Badge> : 'By an approver',
                },
                {
                  title: 'Action',
                  width: 80,
                  align: 'right',
                  cell: ({ route, selfApprove }) => (
                    <PageLink to={`/request/${route}`} params={{ glass: selfApprove ? 'yes' : undefined }}>
                      Ask
                    </PageLink>
                  ),
                },
              ]}
            />
          </Section>
        )
      }
    </Loaded>
  )
}

function Entry() {
  const query = useOwn(
    ['toolset'],
    (client, call) =>
      client.defaultToolset(call).catch((error) => {
        if (error instanceof ApiError && error.status === 404) return null
        throw error
      }),
    slowMs,
  )
  return (
    <Loaded query={query}>
      {(toolset) =>
        toolset && (
          <ClientConfig
            name={toolsetEntryName(toolset.toolset, { gateway: toolset.toolset })}
            status={toolset}
            about={`One entry gives your client your tools. ${
              toolset.publicUrl
                ? 'It opens a browser to sign you in when it first connects.'
                : 'Ask an administrator how to get a token for it.'
            }`}
          />
        )
      }
    </Loaded>
  )
}

function Agents() {
  const query = useOwn(['agents'], (client, call) => client.me.agents(call), slowMs)
  return (
    <Loaded query={query}>
      {({ items }) =>
        items.length > 0 && (
          <Section
            title="Agents that may act for you"
            about="An agent gets only what both you and it may call."
          >
            <Table<(typeof items)[number]>
              label="Agents that may act for you"
              rows={items}
              keyOf={({ agent }) => agent}
              empty={null}
              columns={[
                { title: 'Agent', cell: ({ agent }) => <Name>{agent}</Name> },
                { title: 'Until', width: 190, cell: ({ expiresAt }) => <Until expiresAt={expiresAt} /> },
              ]}
            />
          </Section>
        )
      }
    </Loaded>
  )
}

export const MyToolsPage = () => (
  <Page title="My tools" about="What you can call, how to connect, and what you may ask for.">
    <Granted />
    <Requestable />
    <Entry />
    <LinkedAccounts />
    <Agents />
    <RecentCalls />
  </Page>
)
