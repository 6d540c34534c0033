import type { Decision, DecisionGap, LogCoverage } from '@toolplane/api'
import { warn } from '../terminal/output.ts'

type Column = [heading: string, cell: (decision: Decision) => string | undefined]

const usual: Column[] = [
  ['TIME', ({ time }) => time],
  ['VERDICT', ({ allowed, reason }) => (allowed ? 'allowed' : `refused: ${reason}`)],
  ['CALLER', ({ caller }) => caller],
  ['AGENT', ({ agent }) => agent],
  ['ROUTE', ({ route }) => route],
  [
    'CALL',
    ({ tool, method, prompt, resource = prompt }) => tool ?? (resource ? `${method} ${resource}` : method),
  ],
  ['ID', ({ id }) => id],
]

const occasional: Column[] = [
  ['TOOLSET', ({ toolset }) => toolset],
  ['BREAK-GLASS', ({ breakGlass }) => breakGlass],
  ['OUTCOME', ({ outcome, callMs }) => (callMs === undefined ? outcome : `${outcome} in ${callMs} ms`)],
  ['ARGUMENTS', (decision) => decision.arguments && JSON.stringify(decision.arguments)],
]

/** With its headings. An occasional column is there only if some decision has something in it. */
export function decisionTable(decisions: Decision[]): string[][] {
  const shown = [...usual, ...occasional.filter(([, cell]) => decisions.some(cell))]
  return [
    shown.map(([heading]) => heading),
    ...decisions.map((one) => shown.map(([, cell]) => cell(one) ?? '-')),
  ]
}

export const decisionCells = (decision: Decision): string[] => decisionTable([decision])[1] ?? []

export const warnOfGap = ({ from, to, count, open }: DecisionGap): void =>
  warn(
    open
      ? `warning: the log has a gap: it lacks any decisions of a bridge that has been silent since ${from}. If it still runs, see that a decision logger does`
      : `warning: the log has a gap: it lacks ${count ?? 'some'} decisions from about ${from} to ${to}`,
  )

export function warnOfCoverage({ gaps, reachesFrom }: LogCoverage, since?: string): void {
  if (since && Date.parse(since) < Date.parse(reachesFrom))
    warn(`warning: the log reaches back only to ${reachesFrom}`)
  for (const gap of gaps) warnOfGap(gap)
}
