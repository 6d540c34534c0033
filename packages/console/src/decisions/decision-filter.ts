import type { DecisionSearch } from '@toolplane/client'
import { useParam } from '../data/address.ts'

/** The filters in the address, which the totals and the log both go by. */
export const useDecisionFilter = (): DecisionSearch => ({
  caller: useParam('caller')[0] || undefined,
  agent: useParam('agent')[0] || undefined,
  tool: useParam('tool')[0] || undefined,
  toolset: useParam('toolset')[0] || undefined,
  method: useParam('method')[0] || undefined,
  prompt: useParam('prompt')[0] || undefined,
  resource: useParam('resource')[0] || undefined,
  argument: useParam('argument')[0] || undefined,
  outcome: (useParam('outcome')[0] || undefined) as DecisionSearch['outcome'],
  verdict: (useParam('verdict')[0] || undefined) as DecisionSearch['verdict'],
})
