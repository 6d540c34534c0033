import { setImmediate as pause } from 'node:timers/promises'

const workMs = 10

/** Runs work that may take seconds, during which leases must be renewed and other requests answered. */
export async function inSteps<Result>(steps: Iterator<unknown, Result>): Promise<Result> {
  let pausedAt = performance.now()
  for (;;) {
    const step = steps.next()
    if (step.done) return step.value
    if (performance.now() - pausedAt <= workMs) continue
    await pause()
    pausedAt = performance.now()
  }
}
