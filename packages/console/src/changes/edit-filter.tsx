import type { CatalogItem, Resource } from '@toolplane/client'
import { compileFilter, splitKey } from '@toolplane/model/schemaless'
import { partition } from 'es-toolkit'
import type { PanelArguments } from '../data/address.ts'
import { allPages } from '../data/queries.ts'
import { Field } from '../ui/field.tsx'
import { Facts } from '../ui/page.tsx'
import { Empty, Loaded } from '../ui/states.tsx'
import { Table } from '../ui/table.tsx'
import { Badge, counted, Name, Names } from '../ui/text.tsx'
import { useAsOpened } from './as-opened.ts'
import { EditObject } from './edit-object.tsx'
import { useEditedFilter } from './edited-filter.ts'

const unlessEmpty = (entries: string[]) => (entries.length > 0 ? entries : undefined)

function Form({ route, tools }: { route: Resource<'ToolRoute'>; tools: CatalogItem[] }) {
  const { allow = [], deny = [] } = route.spec?.toolFilter ?? {}
  const { texts, lists, conflicts, type, keepMine, takeTheirs } = useEditedFilter({ allow, deny })
  const filter = { allow: unlessEmpty(lists.allow), deny: unlessEmpty(lists.deny) }
  const verdictOf = compileFilter(filter)
  const rows = tools.map(({ name, state }) => ({ name, passed: state !== 'filtered', ...verdictOf(name) }))
  const toolFilter = filter.allow || filter.deny ? filter : undefined
  const wanted = { ...route, spec: route.spec && { ...route.spec, toolFilter } }
  const opensAll = allow.length > 0 && !filter.allow && (
    <p className="notice warn">This empties Allow, so every tool passes unless Deny names it.</p>
  )

  return (
    <EditObject
      wanted={wanted}
      refusal={conflicts ? 'choose which of the two filters to go on with' : undefined}
      remains={opensAll}
    >
      {conflicts && (
        <section className="notice warn stack tight" aria-label="Conflict">
          <strong>Someone else has edited this filter</strong>
          <p>Joining the two edits could expose more than either does. Theirs is in force:</p>
          <Facts
            facts={{
              Allows: allow.length > 0 ? <Names names={allow} /> : 'Everything',
              Denies: deny.length > 0 ? <Names names={deny} /> : 'Nothing',
            }}
          />
          <div className="row wrapping">
            <button type="button" onClick={takeTheirs}>
              Start from theirs
            </button>
            <button type="button" onClick={keepMine}>
              Replace it with mine
            </button>
          </div>
        </section>
      )}
      <div className="columns">
        <Field label="Allow" hint="One glob a line. Empty allows all.">
          <textarea rows={4} value={texts.allow} onChange={({ target }) => type({ allow: target.value })} />
        </Field>
        <Field label="Deny" hint="Beats allow, and every grant.">
          <textarea rows={4} value={texts.deny} onChange={({ target }) => type({ deny: target.value })} />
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
