import { type Action, boundsFault, promptsOf, refusalFor } from '@toolplane/model'
import type { Verdicts } from './source.ts'

/** The access rule's last conditions. They alone look at arguments and names, and come after every cache. */
export function withinBounds(verdicts: Verdicts, actions: Action[]): Verdicts {
  let held = verdicts
  for (const [position, bounds] of verdicts.bounds?.entries() ?? []) {
    const action = actions[position]
    if (!bounds || typeof action !== 'object') continue
    const problem = boundsFault(bounds, action)
    const reason = refusalFor['tool' in action ? 'argumentsAllowed' : 'contentNamed']
    if (problem) held = { ...held, problem, reasons: held.reasons.with(position, reason) }
  }
  const { promptPins } = verdicts
  if (!promptPins) return held
  for (const [position, action] of actions.entries())
    if (held.reasons[position] === 'allowed' && promptsOf(action)?.some((name) => !promptPins.has(name)))
      held = { ...held, reasons: held.reasons.with(position, refusalFor.promptApproved) }
  return held
}
