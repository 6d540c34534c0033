import type { Resource } from '@toolplane/client'
import { caveatsOf } from '@toolplane/client/caveats'
import { everyUser } from '@toolplane/model/schemaless'
import { useParam } from '../data/address.ts'
import { useObjects } from '../data/queries.ts'
import { GrantTable } from '../routes/grant-table.tsx'
import { faultOf, Readiness, WhyNotReady } from '../routes/readiness.tsx'
import { useMayChange } from '../session/session.ts'
import { SearchParam } from '../ui/field.tsx'
import { PanelLink } from '../ui/links.tsx'
import { Page } from '../ui/page.tsx'
import { Empty, Loaded } from '../ui/states.tsx'
import type { Column } from '../ui/table.tsx'
import { Badge, includesText, Name, Names, Wrappable } from '../ui/text.tsx'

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
      <Wrappable>{caveat.message}</Wrappable>
    </details>
  )
}

const columns: Column<Grant>[] = [
  { title: 'Agent', width: '12%', cell: ({ spec }) => spec && <Name>{spec.agent}</Name> },
  { title: 'Status', width: 196, cell: (grant) => <Status grant={grant} /> },
]

/** The subjects that stand for someone whom the search finds, each with those members. */
function holdersFound(teams: Resource<'Team'>[], search: string): Map<string, string[]> {
  const found = new Map<string, string[]>()
  for (const { metadata, spec } of search.trim() ? teams : []) {
    const members = spec?.members.filter((member) => includesText(member, search)) ?? []
    if (members.length > 0) found.set(`team:${metadata.name}`, members)
  }
  const isPerson = (subject: string) => subject.startsWith('user:')
  if ([search.trim(), ...found.values()].flat().some(isPerson)) found.set(everyUser, [])
  return found
}

function Through({ holder, members, agent }: { holder: string; members: string[]; agent?: string }) {
  const mayChange = useMayChange()
  return (
    <div>
      <Names names={members} /> <span className="muted">in</span> <Name>{holder}</Name>{' '}
      {mayChange && members.length === 1 && (
        <PanelLink panel="revoke" args={{ subject: members[0], agent }}>
          Revoke this member
        </PanelLink>
      )}
    </div>
  )
}

export function AgentsPage() {
  const [search] = useParam('search')
  const teams = useObjects('Team')
  const through = holdersFound(teams.data ?? [], search)
  const foundThrough = ({ spec }: Grant) => spec?.subjects.filter((holder) => through.has(holder)) ?? []
  const matches = (grant: Grant) =>
    foundThrough(grant).length > 0 ||
    includesText([grant.metadata.name, grant.spec?.agent, grant.spec?.subjects].join(' '), search)
  const found: Column<Grant> = {
    title: 'Found through',
    cell: (grant) =>
      foundThrough(grant).map((holder) => (
        <Through key={holder} holder={holder} members={through.get(holder) ?? []} agent={grant.spec?.agent} />
      )),
  }
  const columnsFor = (grants: Grant[]) =>
    grants.some((grant) => foundThrough(grant).length > 0) ? [found, ...columns] : columns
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
        {(grants) => (
          <Loaded query={teams}>
            {() => <GrantTable grants={grants.filter(matches)} columns={columnsFor(grants)} empty={empty} />}
          </Loaded>
        )}
      </Loaded>
    </Page>
  )
}
