import { useParam } from '../data/address.ts'
import { useViewedRevision } from '../data/queries.ts'
import { ExactParam } from '../ui/field.tsx'
import { Page } from '../ui/page.tsx'
import { Loaded } from '../ui/states.tsx'
import { DecisionChart } from './decision-chart.tsx'
import { DecisionLog } from './decision-log.tsx'

export const Decisions = ({ route }: { route?: string }) => (
  <Loaded query={useViewedRevision()}>
    {(viewed) => (
      <>
        <DecisionChart route={route} until={viewed?.time} />
        <DecisionLog route={route} until={viewed?.time} />
      </>
    )}
  </Loaded>
)

export const DecisionsPage = () => (
  <Page
    title="Decisions"
    about="Every request that a gateway allowed or refused, and why."
    actions={<ExactParam name="route" label="Route" example="namespace/name" />}
  >
    <Decisions route={useParam('route')[0] || undefined} />
  </Page>
)
