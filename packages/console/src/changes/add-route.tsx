import { buildManifest } from '@toolplane/client/manifests'
import { splitKey } from '@toolplane/model/schemaless'
import { useDraft } from '../data/drafts.ts'
import { TextField } from '../ui/field.tsx'
import { ChangeFlow } from './change-flow.tsx'
import { creating } from './creating.ts'
import { usePlacement } from './placement.tsx'

export function AddRoute() {
  const { fields, metadata } = usePlacement()
  const [url, setUrl] = useDraft('url', '')
  const [gateway, setGateway] = useDraft('gateway', '')
  const [pinned, setPinned] = useDraft('pinned', false)
  const [unseen, setUnseen] = useDraft('unseen', true)
  function prepare() {
    const { namespace, name } = splitKey(gateway.trim())
    const route = buildManifest('ToolRoute', metadata, {
      upstream: { external: { url: url.trim() } },
      toolGatewayRef: name ? { namespace: namespace || undefined, name } : undefined,
    })
    const status = unseen ? undefined : { approved: [] }
    const policy = { ...buildManifest('RoutePolicy', metadata, { pinTools: true }), status }
    return creating(route, ...(pinned ? [policy] : []))
  }
  return (
    <ChangeFlow prepare={prepare}>
      <p className="muted">
        A route is closed until someone is granted it. For a server that needs a key, or that runs as a
        command, use <code>toolplane add</code>.
      </p>
      {fields}
      <TextField label="URL" hint="Where the MCP server answers." required value={url} onChange={setUrl} />
      <TextField
        label="Gateway"
        hint="As NAMESPACE/NAME. Empty takes the default one."
        value={gateway}
        onChange={setGateway}
      />
      <label className="row">
        <input type="checkbox" checked={pinned} onChange={() => setPinned(!pinned)} />
        Hide a new or changed tool until it is approved
      </label>
      {pinned && (
        <label className="row">
          <input type="checkbox" checked={!unseen} onChange={() => setUnseen(!unseen)} />
          Hide its first tools too, until they are approved
        </label>
      )}
    </ChangeFlow>
  )
}
