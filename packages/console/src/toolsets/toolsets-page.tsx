import type { Resource } from '@toolplane/client'
import { toolsetEntryName } from '@toolplane/client/client-entries'
import { useOwnNamespace } from '../changes/placement.tsx'
import { useAsOf } from '../data/address.ts'
import { resourceKey, useObjects, useRead } from '../data/queries.ts'
import { Readiness, WhyNotReady } from '../routes/readiness.tsx'
import { ClientConfig } from '../ui/client-config.tsx'
import { PageLink, PanelLink } from '../ui/links.tsx'
import { Page } from '../ui/page.tsx'
import { Empty, Loaded } from '../ui/states.tsx'
import { type Column, Table } from '../ui/table.tsx'
import { Names } from '../ui/text.tsx'

const columns: Column<Resource<'Toolset'>>[] = [
  {
    title: 'Toolset',
    width: '22%',
    cell: (toolset) => (
      <PageLink className="title" to={`/toolsets/${resourceKey(toolset)}`}>
        <span className="muted">{toolset.metadata.namespace}/</span>
        {toolset.metadata.name}
      </PageLink>
    ),
  },
  { title: 'Status', width: 120, cell: (toolset) => <Readiness object={toolset} /> },
  {
    title: 'URL',
    cell: (toolset) => (
      <WhyNotReady object={toolset} otherwise={toolset.status.publicUrl ?? toolset.status.url} />
    ),
  },
  { title: 'Routes', width: '24%', cell: ({ spec }) => <Names names={spec?.routes ?? []} most={2} /> },
  { title: 'Manager', width: 100, cell: ({ metadata }) => <span className="muted">{metadata.manager}</span> },
]

/** Shown also to those who may not read the Toolset itself. */
function OneEntry() {
  const { data, error } = useRead(['default toolset'], (client, { signal }) =>
    client.defaultToolset({ signal }),
  )
  return (
    !error &&
    data?.url && (
      <ClientConfig
        name={toolsetEntryName(data.toolset, { gateway: data.toolset })}
        status={data}
        about="The one entry that everyone pastes: the gateway's own Toolset."
      />
    )
  )
}

export function ToolsetsPage() {
  const isPresent = useAsOf() === undefined
  const mayCreate = useOwnNamespace()
  const action = (
    <PanelLink className="button primary" panel="toolset">
      New Toolset
    </PanelLink>
  )
  const empty = (
    <Empty title="No Toolsets to show">Those in namespaces where you have a role appear here.</Empty>
  )
  return (
    <Page
      title="Toolsets"
      about="Each is one address for many routes, where a caller finds the tools that they may call."
      actions={mayCreate && action}
    >
      <Loaded query={useObjects('Toolset')}>
        {(toolsets) => (
          <Table label="Toolsets" rows={toolsets} columns={columns} keyOf={resourceKey} empty={empty} />
        )}
      </Loaded>
      {isPresent && <OneEntry />}
    </Page>
  )
}
