import type { Installation } from './support/installation.ts'
import type { Workload } from './support/workload.ts'

export interface Figure {
  work: string
  value: number
  unit: 'ms' | 's' | '/s' | 'MB' | 'bytes' | '%' | ''
  /** What it is held against, measured in the same run and in the same unit. */
  against?: { name: string; value: number }
  note?: string
}

export interface Run {
  /** 1 is 5,000 routes, 20,000 grants and 5,000 users. */
  scale: number
  workload: Workload
  /** The command line's options. */
  options: Record<string, string | undefined>
  report(figure: Figure): void
  /** The built services as separate processes, with the workload in force. Sections share it, and must leave it so. */
  installation(): Promise<Installation>
  /** Another, with nothing applied. The section stops it. */
  emptyInstallation(environment?: Record<string, string>): Promise<Installation>
}

export interface Section {
  name: string
  run(run: Run): Promise<void>
}
