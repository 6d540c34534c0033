import { useAsOf } from '../data/address.ts'
import { resourceKey, useObjects } from '../data/queries.ts'
import { Readiness, WhyNotReady } from '../routes/readiness.tsx'
import { Page } from '../ui/page.tsx'
import { Empty, Loaded } from '../ui/states.tsx'
import { Table } from '../ui/table.tsx'
import { Discovery } from './discovery.tsx'
import { Replicas } from './replicas.tsx'

export const GatewaysPage = () => (
  <Page title="Gateways" about="What enforces access, and how far each part has got.">
    <Loaded query={useObjects('ToolGateway')}>
      {(gateways) => (
        <Table
          label="Gateways"
          rows={gateways}
          keyOf={resourceKey}
          empty={<Empty title="No gateways yet">Apply a ToolGateway in namespace tool-gateway.</Empty>}
          columns={[
            { title: 'Gateway', width: '25%', cell: (gateway) => <strong>{resourceKey(gateway)}</strong> },
            { title: 'Status', width: 130, cell: (gateway) => <Readiness object={gateway} /> },
            {
              title: 'Address',
              cell: (gateway) => <WhyNotReady object={gateway} otherwise={gateway.status.url} />,
            },
            { title: 'Manager', width: 110, cell: ({ metadata }) => metadata.manager },
          ]}
        />
      )}
    </Loaded>
    {useAsOf() ? (
      <p className="notice">Replicas, repairs and discovery are known only for the present.</p>
    ) : (
      <>
        <Replicas />
        <Discovery />
      </>
    )}
  </Page>
)
