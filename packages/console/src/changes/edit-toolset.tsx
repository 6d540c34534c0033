import type { Resource } from '@toolplane/client'
import { buildManifest } from '@toolplane/client/manifests'
import { splitKey } from '@toolplane/model/schemaless'
import type { PanelArguments } from '../data/address.ts'
import { useDraft } from '../data/drafts.ts'
import { resourceKey } from '../data/queries.ts'
import { Field } from '../ui/field.tsx'
import { Facts } from '../ui/page.tsx'
import { Loaded } from '../ui/states.tsx'
import { linesOf } from '../ui/text.tsx'
import { useAsOpened } from './as-opened.ts'
import { applying, ChangeFlow } from './change-flow.tsx'
import { creating } from './creating.ts'
import { EditObject } from './edit-object.tsx'
import { useEditedList } from './edited-list.ts'
import { isOurs, ManagedElsewhere } from './managed-elsewhere.tsx'
import { usePlacement } from './placement.tsx'

type Toolset = Resource<'Toolset'>

function useSpecFields(stored?: Toolset['spec']) {
  const [routes, setRoutes] = useEditedList('routes', stored?.routes)
  const [search = stored?.search ?? false, setSearch] = useDraft<boolean | undefined>('search', undefined)
  const fields = (
    <>
      <Field
        label="Routes"
        hint="One glob a line, as NAMESPACE/NAME. A bare name is in the Toolset's namespace."
      >
        <textarea
          rows={5}
          spellCheck={false}
          value={routes}
          onChange={({ target }) => setRoutes(target.value)}
        />
      </Field>
      <label className="row">
        <input type="checkbox" checked={search} onChange={() => setSearch(!search)} />
        Offer search_tools and call_tool in place of the list
      </label>
    </>
  )
  // A stated `search: false` stays, so that opening the form changes nothing.
  const spec = {
    ...stored,
    routes: linesOf(routes),
    search: search || (stored?.search === false ? false : undefined),
  }
  return { fields, spec }
}

function Create() {
  const placement = usePlacement()
  const { fields, spec } = useSpecFields()
  return (
    <ChangeFlow prepare={() => creating(buildManifest('Toolset', placement.metadata, spec))}>
      <p className="muted">A Toolset grants nothing. Each caller finds there the tools that they may call.</p>
      {placement.fields}
      {fields}
    </ChangeFlow>
  )
}

function Edit({ toolset }: { toolset: Toolset }) {
  const { fields, spec } = useSpecFields(toolset.spec)
  const wanted = { ...toolset, spec }
  return (
    <EditObject wanted={wanted}>
      <Facts facts={{ Toolset: resourceKey(toolset) }} />
      {fields}
    </EditObject>
  )
}

function Delete({ toolset }: { toolset: Toolset }) {
  const { namespace, name, revision, manager } = toolset.metadata
  if (!isOurs(toolset)) return <ManagedElsewhere manager={manager} />
  return (
    <ChangeFlow prepare={() => applying({ delete: { kind: 'Toolset', namespace, name, revision } })}>
      <Facts facts={{ Toolset: resourceKey(toolset) }} />
      <p className="muted">Clients that use its URL lose their tools. Its routes and their grants stay.</p>
    </ChangeFlow>
  )
}

function Opened({ toolset: key = '', Form }: { toolset?: string; Form: typeof Edit }) {
  const { namespace, name } = splitKey(key)
  const query = useAsOpened((client) => client.get('Toolset', name, { namespace }))
  return <Loaded query={query}>{(toolset) => <Form toolset={toolset} />}</Loaded>
}

export const EditToolset = ({ toolset }: PanelArguments) =>
  toolset ? <Opened toolset={toolset} Form={Edit} /> : <Create />

export const DeleteToolset = ({ toolset }: PanelArguments) => <Opened toolset={toolset} Form={Delete} />
