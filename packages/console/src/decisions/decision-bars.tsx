import type { DecisionCounts } from '@toolplane/client'
import { Bar, BarChart, CartesianGrid, Tooltip, XAxis, YAxis } from 'recharts'

const axis = { tickLine: false, axisLine: false, tick: { fill: 'var(--muted)', fontSize: 11 } }
const compact = new Intl.NumberFormat(undefined, { notation: 'compact' })

export function DecisionBars({ items, step }: Pick<DecisionCounts, 'items'> & { step: string }) {
  const format = new Intl.DateTimeFormat(
    undefined,
    step === 'day'
      ? { month: 'short', day: 'numeric', timeZone: 'UTC' }
      : { timeStyle: 'short', hourCycle: 'h23' },
  )
  const label = (start: unknown) => format.format(new Date(String(start)))
  return (
    <BarChart
      responsive
      width="100%"
      height={140}
      data={items}
      title="Allowed and refused requests over time"
    >
      <CartesianGrid vertical={false} stroke="var(--line)" />
      <XAxis dataKey="start" tickFormatter={label} minTickGap={48} height={22} {...axis} />
      <YAxis
        allowDecimals={false}
        tickCount={3}
        tickFormatter={(count) => compact.format(count)}
        width={36}
        {...axis}
      />
      <Tooltip
        isAnimationActive={false}
        labelFormatter={label}
        cursor={{ fill: 'var(--hover)' }}
        itemStyle={{ color: 'var(--text)', padding: 0 }}
        contentStyle={{ background: 'var(--surface)', border: '1px solid var(--line)', borderRadius: 6 }}
      />
      <Bar
        dataKey="refused"
        name="Refused"
        stackId="all"
        fill="var(--chart-refused)"
        isAnimationActive={false}
      />
      <Bar
        dataKey="allowed"
        name="Allowed"
        stackId="all"
        fill="var(--chart-allowed)"
        isAnimationActive={false}
      />
    </BarChart>
  )
}
