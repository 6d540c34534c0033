import type { Resource } from '@toolplane/client'
import { useParam } from '../data/address.ts'
import { resourceKey, useObjects } from '../data/queries.ts'
import { Readiness } from '../routes/readiness.tsx'
import { useMayChange } from '../session/session.ts'
import { SearchParam } from '../ui/field.tsx'
import { PanelLink } from '../ui/links.tsx'
import { Page } from '../ui/page.tsx'
import { Empty, Loaded } from '../ui/states.tsx'
import { Table } from '../ui/table.tsx'
import { includesText, Names } from '../ui/text.tsx'

type Team = Resource<'Team'>

export function TeamsPage() {
  const mayChange = useMayChange()
  const [search] = useParam('search')
  const found = ({ spec }: Team) => (spec?.members ?? []).filter((member) => includesText(member, search))
  const isNamed = ({ metadata }: Team) => includesText(metadata.name, search)
  const action = (
    <PanelLink className="button primary" panel="team">
      New Team
    </PanelLink>
  )
  return (
    <Page
      title="Teams"
      about="Each member has what is granted to team:NAME, on every route."
      actions={mayChange && action}
    >
      <div className="toolbar">
        <SearchParam name="search" label="Search teams and members" />
      </div>
      <Loaded query={useObjects('Team')}>
        {(teams) => (
          <Table<Team>
            label="Teams"
            rows={teams.filter((team) => isNamed(team) || found(team).length > 0)}
            keyOf={resourceKey}
            empty={<Empty title={search ? 'No Team matches' : 'No Teams yet'} />}
            columns={[
              { title: 'Team', width: '20%', cell: ({ metadata }) => <strong>{metadata.name}</strong> },
              {
                title: 'Members',
                cell: (team) => <Names names={isNamed(team) ? (team.spec?.members ?? []) : found(team)} />,
              },
              { title: 'Status', width: 130, cell: (team) => <Readiness object={team} /> },
              { title: 'Manager', width: 110, cell: ({ metadata }) => metadata.manager },
              {
                title: 'Action',
                width: 80,
                align: 'right',
                cell: ({ metadata }) =>
                  mayChange && (
                    <PanelLink panel="team" args={{ team: metadata.name }}>
                      Edit
                    </PanelLink>
                  ),
              },
            ]}
          />
        )}
      </Loaded>
    </Page>
  )
}
