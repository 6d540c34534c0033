import type { Resource } from '@toolplane/client'
import { splitKey } from '@toolplane/model/resources/stored'
import { resourceKey, useObjects, useViewedRevision } from '../data/queries.ts'
import { useMayChange } from '../session/session.ts'
import { PanelLink } from '../ui/links.tsx'
import { Empty, Loaded } from '../ui/states.tsx'
import { Table } from '../ui/table.tsx'
import { Badge, Names, Time } from '../ui/text.tsx'

export function GrantsTab({ route }: { route: string }) {
  const { namespace, name } = splitKey(route)
  const mayChange = useMayChange(namespace)
  const viewed = useViewedRevision().data
  function expiryOf({ spec }: Resource<'ToolGrant'>) {
    if (!spec?.expiresAt) return <span className="muted">Never</span>
    const expired = Date.parse(spec.expiresAt) <= (viewed ? Date.parse(viewed.time) : Date.now())
    return expired ? <Badge tone="plain">Expired</Badge> : <Time>{spec.expiresAt}</Time>
  }
  return (
    <Loaded query={useObjects('ToolGrant', namespace)}>
      {(grants) => (
        <Table<Resource<'ToolGrant'>>
          label="Grants"
          rows={grants.filter(({ spec }) => spec?.route === name)}
          keyOf={resourceKey}
          empty={<Empty title="No grants">A route is closed until someone is granted it.</Empty>}
          columns={[
            {
              title: 'Grant',
              width: '17%',
              cell: ({ metadata }) => (
                <>
                  {metadata.name}{' '}
                  {metadata.manager !== 'api' && <span className="tag">{metadata.manager}</span>}
                </>
              ),
            },
            { title: 'Subjects', cell: ({ spec }) => <Names names={spec?.subjects ?? []} /> },
            {
              title: 'Tools',
              cell: ({ spec }) => (spec?.tools ? <Names names={spec.tools} /> : 'The whole route'),
            },
            { title: 'Expires', width: 180, cell: expiryOf },
            {
              title: 'Reason',
              width: '17%',
              cell: ({ spec }) => <bdi className="wraps">{spec?.reason}</bdi>,
            },
            {
              title: 'Action',
              width: 80,
              align: 'right',
              cell: (grant) =>
                mayChange && (
                  <PanelLink panel="revoke" args={{ grant: resourceKey(grant) }}>
                    Revoke
                  </PanelLink>
                ),
            },
          ]}
        />
      )}
    </Loaded>
  )
}
