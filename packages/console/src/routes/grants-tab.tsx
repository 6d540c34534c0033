import type { Resource } from '@toolplane/client'
import { splitKey } from '@toolplane/model/schemaless'
import { useObjects } from '../data/queries.ts'
import { Empty, Loaded } from '../ui/states.tsx'
import type { Column } from '../ui/table.tsx'
import { Scope } from './grant-scope.tsx'
import { GrantTable } from './grant-table.tsx'

const columns: Column<Resource<'ToolGrant'>>[] = [
  { title: 'Tools', cell: ({ spec }) => spec && <Scope scope={spec} /> },
]

export function GrantsTab({ route }: { route: string }) {
  const { namespace, name } = splitKey(route)
  return (
    <Loaded query={useObjects('ToolGrant', namespace)}>
      {(grants) => (
        <GrantTable
          grants={grants.filter(({ spec }) => spec?.route === name)}
          namespace={namespace}
          columns={columns}
          empty={<Empty title="No grants">A route is closed until someone is granted it.</Empty>}
        />
      )}
    </Loaded>
  )
}
