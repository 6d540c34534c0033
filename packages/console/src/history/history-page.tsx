import type { HistoryQuery, Kind } from '@toolplane/client'
import { kindNames } from '@toolplane/model/schemaless'
import { useAsOf, useParam } from '../data/address.ts'
import { dateFault, endOf, startOf } from '../data/dates.ts'
import { ExactParam, SelectParam } from '../ui/field.tsx'
import { Page } from '../ui/page.tsx'
import { Timeline } from './timeline.tsx'

const kinds = { '': 'Any kind', ...Object.fromEntries(kindNames.map((kind) => [kind, kind])) }
const reaches = { '': 'Up to the viewed revision', yes: 'With later changes' }

/** Of everything, or of one route. In a view of the past it starts at that revision. */
export function History({ route }: { route?: string }) {
  const asOf = useAsOf()
  // An object may be given as it is shown, with its namespace.
  const [name, ownNamespace] = useParam('object')[0].split('/').reverse()
  const [namespace] = useParam('namespace')
  const [[from], [to]] = [useParam('from'), useParam('to')]
  const fault = dateFault({ From: from, To: to })
  const filter: HistoryQuery = {
    route,
    kind: (useParam('kind')[0] || undefined) as Kind | undefined,
    namespace: ownNamespace || namespace || undefined,
    name: name || undefined,
    subject: useParam('subject')[0] || undefined,
    actor: useParam('actor')[0] || undefined,
    since: startOf(from),
    until: endOf(to),
    asOf: useParam('later')[0] ? undefined : asOf,
  }
  return (
    <>
      <div className="toolbar">
        {asOf && <SelectParam name="later" label="Revisions" labels={reaches} />}
        <SelectParam name="kind" label="Kind" labels={kinds} />
        {!route && <ExactParam name="namespace" label="Namespace" example="any" />}
        <ExactParam name="object" label="Object" example="its name" />
        <ExactParam name="subject" label="Subject" example="user:bob" />
        <ExactParam name="actor" label="By" example="user:alice" />
        <ExactParam name="from" label="From" example="2030-01-31" />
        <ExactParam name="to" label="To" example="2030-01-31" />
      </div>
      {fault ? (
        <p className="notice bad" role="alert">
          {fault}
        </p>
      ) : (
        <Timeline filter={filter} />
      )}
    </>
  )
}

export const HistoryPage = () => (
  <Page title="History" about="Every change, with who made it and why. It is never rewritten.">
    <History />
  </Page>
)
