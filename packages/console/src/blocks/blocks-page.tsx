import type { Resource } from '@toolplane/client'
import { resourceKey, useObjects } from '../data/queries.ts'
import { faultOf, readinessOf } from '../routes/readiness.tsx'
import { useMayChange } from '../session/session.ts'
import { PanelLink } from '../ui/links.tsx'
import { Page } from '../ui/page.tsx'
import { Empty, Loaded } from '../ui/states.tsx'
import { Table } from '../ui/table.tsx'
import { Badge, Names, Time } from '../ui/text.tsx'

function Status({ block }: { block: Resource }) {
  if (!readinessOf(block)) return <span className="muted">Not recorded</span>
  const fault = faultOf(block)
  if (!fault) return <Badge tone="good">In force</Badge>
  return (
    <>
      <Badge tone="bad">Not confirmed</Badge>
      <small>Calls may still get through: {fault.message}.</small>
    </>
  )
}

export function BlocksPage() {
  const mayChange = useMayChange()
  const action = (
    <PanelLink className="button primary" panel="block">
      Block a subject
    </PanelLink>
  )
  return (
    <Page
      title="Blocks"
      about="Subjects that are refused everywhere, whatever they are granted."
      actions={mayChange && action}
    >
      <Loaded query={useObjects('Block')}>
        {(blocks) => (
          <Table<Resource<'Block'>>
            label="Blocks"
            rows={blocks}
            keyOf={resourceKey}
            empty={
              <Empty title="No one is blocked">
                A block cuts off a person, service account or agent at once.
              </Empty>
            }
            columns={[
              { title: 'Subjects', width: '30%', cell: ({ spec }) => <Names names={spec?.subjects ?? []} /> },
              { title: 'Status', width: '18%', cell: (block) => <Status block={block} /> },
              { title: 'Reason', cell: ({ spec }) => <bdi className="wraps">{spec?.reason}</bdi> },
              {
                title: 'Since',
                width: 112,
                cell: ({ metadata }) => <Time>{metadata.creationTimestamp}</Time>,
              },
              { title: 'Manager', width: 96, cell: ({ metadata }) => metadata.manager },
              {
                title: 'Action',
                width: 80,
                align: 'right',
                cell: ({ metadata }) =>
                  mayChange && (
                    <PanelLink panel="unblock" args={{ block: metadata.name }}>
                      Lift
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
