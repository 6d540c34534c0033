import type { CatalogItem, Resource } from '@toolplane/client'
import { compileFilter, splitKey } from '@toolplane/model/schemaless'
import { partition } from 'es-toolkit'
import type { PanelArguments } from '../data/address.ts'
import { allPages } from '../data/queries.ts'
import { Field } from '../ui/field.tsx'
import { Empty, Loaded } from '../ui/states.tsx'
import { Table } from '../ui/table.tsx'
import { Badge, counted, linesOf, Name } from '../ui/text.tsx'
import { useAsOpened } from './as-opened.ts'
import { EditObject } from './edit-object.tsx'
import { useEditedList } from './edited-list.ts'

/** A stored entry may end in a space, and trimming it would change what the filter hides. */
function entriesOf(text: string, stored: string[] = []): string[] | undefined {
  const entries = text.split('\n').flatMap((line) => (stored.includes(line) ? line : linesOf(line)))
  return entries.length > 0 ? entries : undefined
}

function Form({ route, tools }: { route: Resource<'ToolRoute'>; tools: CatalogItem[] }) {
  const stored = route.spec?.toolFilter ?? {}
  const [allowText, setAllowText] = useEditedList('allow', stored.allow)
  const [denyText, setDenyText] = useEditedList('deny', stored.deny)
  const filter = { allow: entriesOf(allowText, stored.allow), deny: entriesOf(denyText, stored.deny) }
  const verdictOf = compileFilter(filter)
  const rows = tools.map(({ name, state }) => ({ name, passed: state !== 'filtered', ...verdictOf(name) }))
  const toolFilter = filter.allow || filter.deny ? filter : undefined
  const wanted = { ...route, spec: route.spec && { ...route.spec, toolFilter } }

  return (
    <EditObject wanted={wanted}>
      <div className="columns">
        <Field label="Allow" hint="One glob a line. Empty allows all.">
          <textarea rows={4} value={allowText} onChange={({ target }) => setAllowText(target.value)} />
        </Field>
        <Field label="Deny" hint="Beats allow, and every grant.">
          <textarea rows={4} value={denyText} onChange={({ target }) => setDenyText(target.value)} />
        </Field>
      </div>
      <strong role="status">
        Passes {rows.filter(({ passes }) => passes).length} of {counted(rows.length, 'tool')}
      </strong>
      <Table
        label="Matching tools"
        rows={partition(rows, ({ passes, passed }) => passes !== passed).flat()}
        keyOf={({ name }) => name}
        empty={<Empty title="No tools are known yet">The filter applies all the same.</Empty>}
        columns={[
          { title: 'Tool', cell: ({ name }) => <Name>{name}</Name> },
          {
            title: 'Result',
            width: 170,
            cell: ({ passes, passed }) => (
              <>
                <Badge tone={passes ? 'good' : 'plain'}>{passes ? 'Passes' : 'Filtered'}</Badge>{' '}
                {passes !== passed && <span className="tag">changed</span>}
              </>
            ),
          },
          { title: 'By entry', width: 160, cell: ({ entry }) => entry && <Name>{entry}</Name> },
        ]}
      />
    </EditObject>
  )
}

export function EditFilter({ route: key = '' }: PanelArguments) {
  const { namespace, name } = splitKey(key)
  const query = useAsOpened(async (client) => {
    const route = await client.get('ToolRoute', name, { namespace })
    // Only a served route has tools.
    if (!route.status.tools) return { route, tools: [] }
    return { route, tools: (await allPages((page) => client.tools(name, { namespace, ...page }))).items }
  })
  return <Loaded query={query}>{(opened) => <Form {...opened} />}</Loaded>
}
