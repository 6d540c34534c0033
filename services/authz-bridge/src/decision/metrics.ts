import type { Runtime } from '@toolplane/service-kit'
import { throttle } from 'es-toolkit'
import { Counter, Histogram } from 'prom-client'

export interface DecisionMetrics {
  decided(allowed: boolean, reason: string, durationMs: number): void
  dropped(count: number): void
  /** Says why decisions fail, without a line for each. */
  failed(error: unknown): void
}

export function decisionMetrics({ metrics, log }: Runtime): DecisionMetrics {
  const registers = [metrics]
  const decisions = new Counter({
    name: 'toolplane_bridge_decisions_total',
    help: 'Decisions, by verdict and reason.',
    labelNames: ['verdict', 'reason'],
    registers,
  })
  const duration = new Histogram({
    name: 'toolplane_bridge_decision_seconds',
    help: 'The time that a decision took.',
    buckets: [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2],
    registers,
  })
  const dropped = new Counter({
    name: 'toolplane_bridge_log_dropped_total',
    help: 'Decisions that were made but are missing from the log.',
    registers,
  })
  return {
    decided(allowed, reason, durationMs) {
      decisions.inc({ verdict: allowed ? 'allow' : 'deny', reason })
      duration.observe(durationMs / 1000)
    },
    dropped: (count) => dropped.inc(count),
    failed: throttle((err: unknown) => log.warn({ err }, 'refusing requests that cannot be checked'), 1000, {
      edges: ['leading'],
    }),
  }
}
