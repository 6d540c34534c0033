import type { Resource } from '@toolplane/client'
import { toolsetEntryName } from '@toolplane/client/client-entries'
import { ManifestBlock } from '../changes/managed-elsewhere.tsx'
import { resourceKey, useObject } from '../data/queries.ts'
import { Fault, Summary } from '../routes/readiness.tsx'
import { useMayChange } from '../session/session.ts'
import { ClientConfig } from '../ui/client-config.tsx'
import { PageLink, PanelLink } from '../ui/links.tsx'
import { Page, Section } from '../ui/page.tsx'
import { Loaded } from '../ui/states.tsx'

const Details = ({ toolset }: { toolset: Resource<'Toolset'> }) => (
  <>
    <Fault object={toolset} />
    <div className="columns">
      <ClientConfig name={toolsetEntryName(resourceKey(toolset), toolset.status)} status={toolset.status} />
      <Section title="Toolset">
        <ManifestBlock object={toolset} />
      </Section>
    </div>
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
