import type { Resource } from '@toolplane/client'
import { entryName } from '@toolplane/client/client-entries'
import { ManifestBlock } from '../changes/managed-elsewhere.tsx'
import { ClientConfig } from '../ui/client-config.tsx'
import { Facts, Section } from '../ui/page.tsx'
import { upstreamOf } from './readiness.tsx'

export function ConnectTab({ route }: { route: Resource<'ToolRoute'> }) {
  const { serverId = route.metadata.name, gateway } = route.status
  return (
    <div className="columns">
      <ClientConfig name={entryName(serverId)} status={route.status} />
      <Section title="Route">
        <ManifestBlock object={route} />
        <Facts
          facts={{
            'Server id': serverId,
            Gateway: gateway,
            Upstream: upstreamOf(route),
            Manager: route.metadata.manager,
          }}
        />
      </Section>
    </div>
  )
}
