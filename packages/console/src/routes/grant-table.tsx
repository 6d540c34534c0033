import type { Resource } from '@toolplane/client'
import type { GrantKind } from '@toolplane/model/schemaless'
import type { ReactNode } from 'react'
import { resourceKey, useViewedRevision } from '../data/queries.ts'
import { useMayChange } from '../session/session.ts'
import { PanelLink } from '../ui/links.tsx'
import { type Column, Table } from '../ui/table.tsx'
import { Badge, Names, Time } from '../ui/text.tsx'

interface Props<Grant> {
  grants: Grant[]
  /** Absent for AgentGrants, which have none. */
  namespace?: string
  /** What is particular to the kind. */
  columns: Column<Grant>[]
  empty: ReactNode
}

export function GrantTable<Grant extends Resource<GrantKind>>({
  grants,
  namespace,
  columns,
  empty,
}: Props<Grant>) {
  const mayChange = useMayChange(namespace)
  const viewed = useViewedRevision().data
  function expiryOf({ spec }: Grant) {
    if (!spec?.expiresAt) return <span className="muted">Never</span>
    const expired = Date.parse(spec.expiresAt) <= (viewed ? Date.parse(viewed.time) : Date.now())
    return expired ? <Badge tone="plain">Expired</Badge> : <Time>{spec.expiresAt}</Time>
  }
  return (
    <Table<Grant>
      label="Grants"
      rows={grants}
      keyOf={resourceKey}
      empty={empty}
      columns={[
        {
          title: 'Grant',
          width: '15%',
          cell: ({ metadata, spec }) => (
            <>
              {metadata.name} {metadata.manager !== 'api' && <span className="tag">{metadata.manager}</span>}
              <small>
                <bdi>{spec?.reason}</bdi>
              </small>
            </>
          ),
        },
        { title: 'Subjects', cell: ({ spec }) => <Names names={spec?.subjects ?? []} /> },
        ...columns,
        { title: 'Expires', width: 112, cell: expiryOf },
        {
          title: 'Action',
          width: 80,
          align: 'right',
          cell: (grant) =>
            mayChange && (
              <PanelLink panel="revoke" args={{ [namespace ? 'grant' : 'agentGrant']: resourceKey(grant) }}>
                Revoke
              </PanelLink>
            ),
        },
      ]}
    />
  )
}
