import type { CatalogItem } from '@toolplane/client'
import { useAsOf, useParam } from '../data/address.ts'
import { useCatalog } from '../data/queries.ts'
import { SearchParam, SelectParam } from '../ui/field.tsx'
import { PanelLink } from '../ui/links.tsx'
import { Empty, Loaded } from '../ui/states.tsx'
import { Table } from '../ui/table.tsx'
import { counted, includesText, Name } from '../ui/text.tsx'
import { kindLabels, stateLabels, ToolState } from './tool-state.tsx'

const awaitingFirst = (one: CatalogItem, other: CatalogItem) =>
  Number(other.state === 'awaiting_approval') - Number(one.state === 'awaiting_approval')

export function ToolsTab({ route }: { route: string }) {
  const [search] = useParam('search')
  const [state] = useParam('state')
  const isPresent = useAsOf() === undefined
  return (
    <Loaded query={useCatalog(route, true)}>
      {({ items, pinned, catalogued }) => (
        <>
          <div className="toolbar">
            <SearchParam name="search" label="Search tools" />
            <SelectParam name="state" label="State" labels={{ '': 'Any state', ...stateLabels }} />
            <span className="end muted">
              {counted(items.filter(({ kind }) => !kind).length, 'tool')}
              {pinned && ', pinned: a new or changed tool is hidden until it is approved'}
            </span>
          </div>
          <Table
            label="Tools"
            rows={items
              .filter((tool) => (!state || tool.state === state) && includesText(tool.name, search))
              .sort(awaitingFirst)}
            keyOf={({ kind = 'tool', name }) => `${kind} ${name}`}
            empty={
              catalogued ? (
                <Empty title="No tool matches" />
              ) : (
                <Empty title="No tools are known yet">
                  They appear once the upstream lists them, to a probe or to a caller.
                </Empty>
              )
            }
            columns={[
              {
                title: 'Tool',
                width: '24%',
                cell: ({ kind, name }) => (
                  <>
                    {kind && <span className="tag">{kindLabels[kind]}</span>}{' '}
                    <PanelLink panel="tool" args={{ route, tool: name, kind }}>
                      <Name>{name}</Name>
                    </PanelLink>
                  </>
                ),
              },
              { title: 'State', width: 260, cell: (tool) => <ToolState tool={tool} /> },
              {
                title: 'Description',
                cell: ({ definition }) =>
                  typeof definition?.description === 'string' && (
                    <bdi className="muted excerpt">{definition.description.slice(0, 300)}</bdi>
                  ),
              },
              {
                title: 'Action',
                width: 130,
                align: 'right',
                cell: (tool) =>
                  isPresent &&
                  tool.state === 'awaiting_approval' && (
                    <PanelLink panel="approve" args={{ route, tool: tool.name, kind: tool.kind }}>
                      Review change
                    </PanelLink>
                  ),
              },
            ]}
          />
        </>
      )}
    </Loaded>
  )
}
