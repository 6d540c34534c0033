import type { Replicas as Progress } from '@toolplane/api'
import { useRead } from '../data/queries.ts'
import { Section } from '../ui/page.tsx'
import { Empty, Loaded } from '../ui/states.tsx'
import { Table } from '../ui/table.tsx'
import { Badge, counted, Names, Time } from '../ui/text.tsx'

const parts = {
  gateway: 'Gateway',
  'authz-bridge': 'Bridge',
  'toolset-server': 'Toolset server',
  'tuple-syncer': 'Tuple syncer',
}

type Replica = Progress['items'][number]

function Standing({ replica: { lag, problem, silentSince } }: { replica: Replica }) {
  if (silentSince) return <Badge tone="bad">Silent</Badge>
  return (
    <Badge tone={problem ? 'bad' : lag > 0 ? 'warn' : 'good'}>
      {lag > 0 ? `${lag} behind` : problem ? 'Failing' : 'Up to date'}
    </Badge>
  )
}

function Silence({ replica: { part, silentSince } }: { replica: Replica }) {
  return (
    silentSince && (
      <small>
        Last heard <Time>{silentSince}</Time>.{' '}
        {part === 'gateway' && 'It has crashed, or is cut off and still serves what it had.'}
      </small>
    )
  )
}

export const Replicas = () => (
  <Loaded query={useRead(['replicas'], (client, { signal }) => client.replicas({ signal }))}>
    {({ items, problem, repairs }) => (
      <>
        <Section title="Replicas">
          {problem && (
            <div className="notice bad" role="alert">
              <strong>The route service {problem}</strong>
              <p>It hears from no replica. They may still be serving, and new changes do not reach them.</p>
            </div>
          )}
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
                    {parts[part]} {gateway && <span className="muted">{gateway}</span>}
                  </>
                ),
              },
              {
                title: 'Status',
                width: 130,
                cell: (replica) => <Standing replica={replica} />,
              },
              {
                title: 'Replica',
                cell: (replica) => (
                  <>
                    <code>{replica.name}</code> {replica.problem && <small>{replica.problem}</small>}
                    <Silence replica={replica} />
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
