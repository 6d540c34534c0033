import { useQuery } from '@tanstack/react-query'
import type { DecisionSearch } from '@toolplane/client'
import { sumBy } from 'es-toolkit'
import { lazy, Suspense } from 'react'
import { useParam } from '../data/address.ts'
import { useSession } from '../session/session.ts'
import { SelectParam } from '../ui/field.tsx'
import { Loaded, Loading } from '../ui/states.tsx'
import { Time } from '../ui/text.tsx'
import { useDecisionFilter } from './decision-filter.ts'

// The chart library is as large as all the rest.
const DecisionBars = lazy(async () => ({ default: (await import('./decision-bars.tsx')).DecisionBars }))

const labels = { '': 'Last hour', day: 'Last 24 hours', month: 'Last 30 days' }
const lastHour = { step: 'minute', hours: 1 } as const
const periods = new Map<string, { step: 'minute' | 'hour' | 'day'; hours: number }>([
  ['day', { step: 'hour', hours: 24 }],
  ['month', { step: 'day', hours: 720 }],
])

export function DecisionChart({ route, until }: Pick<DecisionSearch, 'route' | 'until'>) {
  const { client } = useSession()
  const { step, hours } = periods.get(useParam('period')[0]) ?? lastHour
  const filter = useDecisionFilter()
  const query = useQuery({
    queryKey: ['counts', route, until, step, filter],
    queryFn({ signal }) {
      const since = new Date((until ? Date.parse(until) : Date.now()) - hours * 3_600_000).toISOString()
      return client.decisionCounts({ ...filter, route, step, since, until, signal })
    },
    refetchInterval: !until && 5000,
  })
  const total = (verdict: 'allowed' | 'refused') =>
    query.data ? sumBy(query.data.items, (item) => item[verdict]).toLocaleString() : '–'
  return (
    <section className="card chart" aria-label="Requests over time">
      <div className="spread">
        <div className="row totals">
          <span className="allowed">
            <strong>{total('allowed')}</strong> allowed
          </span>
          <span className="refused">
            <strong>{total('refused')}</strong> refused
          </span>
          <small className="muted">
            {Object.values(filter).some(Boolean) && 'Of those that match the filters. '}
            {until && 'Up to the viewed revision. '}
            {query.data?.countedFrom && (
              <>
                Too many match, so they are counted only since <Time>{query.data.countedFrom}</Time>.
              </>
            )}
          </small>
        </div>
        <SelectParam name="period" label="Period" labels={labels} />
      </div>
      <Suspense fallback={<Loading />}>
        <Loaded query={query}>{({ items }) => <DecisionBars items={items} step={step} />}</Loaded>
      </Suspense>
    </section>
  )
}
