import type { Decision } from '@toolplane/client'

export const outcomeLabels: Record<NonNullable<Decision['outcome']>, string> = {
  succeeded: 'Succeeded',
  failed: 'Failed',
  incomplete: 'Incomplete',
  no_result: 'No result',
}

export const describeOutcome = ({ outcome, callMs }: Decision): string | undefined =>
  outcome && outcomeLabels[outcome] + (callMs === undefined ? '' : ` in ${callMs} ms`)

export const argumentsOf = (decision: Decision): string[] =>
  Object.entries(decision.arguments ?? {}).map(([name, value]) => `${name}=${value}`)
