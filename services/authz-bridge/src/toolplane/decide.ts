import type { Action } from '@toolplane/model'
import type { Deadline } from '../decision/deadline.ts'
import type { DecisionMetrics } from '../decision/metrics.ts'
import type { ChangedTools } from './changed-tools.ts'
import type { Lease } from './lease.ts'
import { type Leased, leasedSource } from './leased-source.ts'
import type { Question } from './question.ts'
import type { Source, Verdicts } from './source.ts'
import { withinBounds } from './within-bounds.ts'

export type Decide = (question: Question, actions: Action[], deadline: Deadline) => Promise<Verdicts>

function sourceOf(leased: Leased, changed: ChangedTools): Source {
  const source = leasedSource(leased, changed)
  return leased.verdicts?.(source, leased.revision) ?? source
}

/** Decides until nothing changed meanwhile. Every failure, the deadline's too, is a refusal. */
export const decider =
  (
    lease: Pick<Lease, 'current'>,
    stored: Source,
    changed: ChangedTools,
    metrics: Pick<DecisionMetrics, 'failed'>,
  ): Decide =>
  async (question, actions, deadline) => {
    try {
      for (;;) {
        const leased = lease.current()
        const verdicts = await (leased ? sourceOf(leased, changed) : stored)(question, actions, deadline)
        if (verdicts) return withinBounds(verdicts, actions)
      }
    } catch (error) {
      metrics.failed(error)
      return { reasons: actions.map(() => 'check_failed'), groups: [] }
    }
  }
