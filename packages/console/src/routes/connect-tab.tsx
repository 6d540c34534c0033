import type { Resource } from '@toolplane/client'
import { clientFormats, entryName } from '@toolplane/client/client-entries'
import { ManifestBlock } from '../changes/managed-elsewhere.tsx'
import { useParam } from '../data/address.ts'
import { CodeBlock } from '../ui/copy.tsx'
import { SelectParam } from '../ui/field.tsx'
import { Facts, Section } from '../ui/page.tsx'
import { Empty } from '../ui/states.tsx'
import { upstreamOf } from './readiness.tsx'

const formats = new Map(Object.entries(clientFormats))
const labels = Object.fromEntries([...formats.keys()].map((name) => [name, name]))

export function ConnectTab({ route }: { route: Resource<'ToolRoute'> }) {
  const format = formats.get(useParam('client')[0]) ?? clientFormats['claude-code']
  const { publicUrl, url = publicUrl, serverId = route.metadata.name, gateway } = route.status
  // Without a public URL a client cannot find where to sign in.
  const headers = publicUrl ? undefined : { Authorization: 'Bearer YOUR_TOKEN' }
  return (
    <div className="columns">
      <Section title="Client config" actions={<SelectParam name="client" label="Client" labels={labels} />}>
        {url ? (
          <CodeBlock
            label={format.file}
            text={format.text({ name: entryName(serverId), url: publicUrl ?? url, headers })}
          />
        ) : (
          <Empty title="It has no URL">A route has one while a gateway serves it.</Empty>
        )}
      </Section>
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
