import { useRead } from '../data/queries.ts'
import { Section } from '../ui/page.tsx'
import { Empty, Loaded } from '../ui/states.tsx'
import { Table } from '../ui/table.tsx'
import { Badge, counted, Names, Time } from '../ui/text.tsx'

const parts = { gateway: 'Gateway', 'authz-bridge': 'Bridge', 'tuple-syncer': 'Tuple syncer' }

export const Replicas = () => (
  <Loaded query={useRead(['replicas'], (client, { signal }) => client.replicas({ signal }))}>
    {({ items, repairs }) => (
      <>
        <Section title="Replicas">
          <Table
            label="Replicas"
            rows={items}
            keyOf={({ part, gateway, name }) => `${part} ${gateway} ${name}`}
            empty={<Empty title="No replica has reported" />}
            columns={[
              {
                title: 'Part',
                width: '25%',
                cell: ({ part, gateway }) => (
                  <>
                    {parts[part]} <span className="muted">{gateway}</span>
                  </>
                ),
              },
              {
                title: 'Lag',
                width: 130,
                cell: ({ lag, problem }) => (
                  <Badge tone={problem ? 'bad' : lag > 0 ? 'warn' : 'good'}>
                    {lag > 0 ? `${lag} behind` : problem ? 'Failing' : 'Up to date'}
                  </Badge>
                ),
              },
              {
                title: 'Replica',
                cell: ({ name, problem }) => (
                  <>
                    <code>{name}</code> {problem && <span className="wraps">{problem}</span>}
                  </>
                ),
              },
              { title: 'Revision', width: 110, cell: ({ revision }) => revision },
            ]}
          />
        </Section>
        <Section
          title="Drift repairs"
          about="Tuples that were changed in OpenFGA by something else, and put right."
        >
          <Table
            label="Drift repairs"
            rows={repairs}
            keyOf={({ time }) => time}
            empty={<Empty title="No drift since the tuple syncer started" />}
            columns={[
              { title: 'Found', width: '25%', cell: ({ time }) => <Time>{time}</Time> },
              { title: 'Size', width: 130, cell: ({ tuples }) => counted(tuples, 'tuple') },
              { title: 'Where', cell: ({ scopes }) => <Names names={scopes} most={5} /> },
            ]}
          />
        </Section>
      </>
    )}
  </Loaded>
)
