import type { Resource } from '@toolplane/client'
import { toolsetEntryName } from '@toolplane/client/client-entries'
import { ManifestBlock } from '../changes/managed-elsewhere.tsx'
import { resourceKey, useObject } from '../data/queries.ts'
import { Fault, Summary } from '../routes/readiness.tsx'
import { useMayChange } from '../session/session.ts'
import { ClientConfig } from '../ui/client-config.tsx'
import { PageLink, PanelLink, RouteLink } from '../ui/links.tsx'
import { Page, Section } from '../ui/page.tsx'
import { Empty, Loaded } from '../ui/states.tsx'
import { Table } from '../ui/table.tsx'
import { Badge, Name } from '../ui/text.tsx'

const states = {
  routes: { tone: 'good', label: 'Held', note: '' },
  leftOut: { tone: 'warn', label: 'Left out', note: "It takes a header of the caller's." },
  unmatched: { tone: 'warn', label: 'No match', note: 'No served route on this gateway matches it.' },
} as const

function Routes({ toolset: { status } }: { toolset: Resource<'Toolset'> }) {
  const rows = (['leftOut', 'unmatched', 'routes'] as const).flatMap((field) =>
    (status[field] ?? []).map((key) => ({ key, field, ...states[field] })),
  )
  return (
    <Section title="Routes" about="Those in namespaces where you have a role.">
      <Table
        label="Routes"
        rows={rows}
        keyOf={({ key, field }) => `${field} ${key}`}
        empty={<Empty title="No routes to show" />}
        columns={[
          {
            title: 'Route',
            width: '35%',
            cell: ({ key, field }) =>
              field === 'unmatched' ? <Name>{key}</Name> : <RouteLink route={key} />,
          },
          { title: 'State', width: 120, cell: ({ tone, label }) => <Badge tone={tone}>{label}</Badge> },
          { title: 'Why', cell: ({ note }) => <span className="muted">{note}</span> },
        ]}
      />
    </Section>
  )
}

const Details = ({ toolset }: { toolset: Resource<'Toolset'> }) => (
  <>
    <Fault object={toolset} />
    <div className="columns">
      <ClientConfig name={toolsetEntryName(resourceKey(toolset), toolset.status)} status={toolset.status} />
      <Section title="Toolset">
        <ManifestBlock object={toolset} />
      </Section>
    </div>
    {toolset.status.routes && <Routes toolset={toolset} />}
  </>
)

export function ToolsetPage({ namespace, name }: { namespace: string; name: string }) {
  const key = `${namespace}/${name}`
  const query = useObject('Toolset', key)
  const toolset = query.error ? undefined : query.data
  const mayChange = useMayChange(toolset?.status.gateway === key ? undefined : namespace)
  const actions = toolset && (
    <>
      <PageLink className="button" to="/decisions" params={{ toolset: key }}>
        Its decisions
      </PageLink>
      {mayChange && (
        <>
          <PanelLink className="button" panel="delete-toolset" args={{ toolset: key }}>
            Delete
          </PanelLink>
          <PanelLink className="button primary" panel="toolset" args={{ toolset: key }}>
            Edit
          </PanelLink>
        </>
      )}
    </>
  )
  return (
    <Page title={key} about={toolset && <Summary object={toolset} />} actions={actions}>
      <Loaded query={query}>{(loaded) => <Details toolset={loaded} />}</Loaded>
    </Page>
  )
}
