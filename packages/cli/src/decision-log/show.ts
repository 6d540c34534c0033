import type { Decision, DecisionGap, LogCoverage } from '@toolplane/api'
import { warn } from '../terminal/output.ts'

/** The last column is there only where a call came through a Toolset. */
export const decisionHeadings = (decisions: Decision[]) => [
  ...['TIME', 'VERDICT', 'CALLER', 'AGENT', 'ROUTE', 'CALL', 'ID'],
  ...(decisions.some(({ toolset }) => toolset) ? ['TOOLSET'] : []),
]

export function decisionCells(decision: Decision): string[] {
  const { time, allowed, reason, caller, agent, route, tool, method, id, toolset } = decision
  const cells = [time, allowed ? 'allowed' : `refused: ${reason}`, caller, agent, route, tool ?? method, id]
  return [...cells.map((cell) => cell ?? '-'), ...(toolset ? [toolset] : [])]
}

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
