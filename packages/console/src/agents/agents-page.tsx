import type { Resource } from '@toolplane/client'
import { caveatsOf } from '@toolplane/client/caveats'
import { useParam } from '../data/address.ts'
import { useObjects } from '../data/queries.ts'
import { GrantTable } from '../routes/grant-table.tsx'
import { faultOf, Readiness, WhyNotReady } from '../routes/readiness.tsx'
import { SearchParam } from '../ui/field.tsx'
import { Page } from '../ui/page.tsx'
import { Empty, Loaded } from '../ui/states.tsx'
import type { Column } from '../ui/table.tsx'
import { Badge, includesText, Name } from '../ui/text.tsx'

type Grant = Resource<'AgentGrant'>

function Status({ grant }: { grant: Grant }) {
  const [caveat] = caveatsOf(grant)
  if (!caveat || faultOf(grant))
    return (
      <>
        <Readiness object={grant} /> <WhyNotReady object={grant} />
      </>
    )
  return (
    <details>
      <summary>
        <Badge tone="warn">{caveat.reason}</Badge>
      </summary>
      {caveat.message}
    </details>
  )
}

const columns: Column<Grant>[] = [
  { title: 'Agent', width: '13%', cell: ({ spec }) => spec && <Name>{spec.agent}</Name> },
  { title: 'Status', width: '20%', cell: (grant) => <Status grant={grant} /> },
]

export function AgentsPage() {
  const [search] = useParam('search')
  const matches = ({ metadata, spec }: Grant) =>
    includesText([metadata.name, spec?.agent, spec?.subjects].join(' '), search)
  const empty = search ? (
    <Empty title="No grant matches" />
  ) : (
    <Empty title="No one may use an agent">
      Allow someone with <code>toolplane grant SUBJECT --agent ID</code>.
    </Empty>
  )
  return (
    <Page
      title="Agents"
      about="Who may have which agent act for them. An agent's own tools are on each route."
    >
      <div className="toolbar">
        <SearchParam name="search" label="Search agents and subjects" />
      </div>
      <Loaded query={useObjects('AgentGrant')}>
        {(grants) => <GrantTable grants={grants.filter(matches)} columns={columns} empty={empty} />}
      </Loaded>
    </Page>
  )
}
