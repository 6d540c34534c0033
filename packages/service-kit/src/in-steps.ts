import { setImmediate as pause } from 'node:timers/promises'

const workMs = 10

/** For a long loop to await in each round. It gives the rest of the process a turn when one is due. */
export function pacer(): () => Promise<void> | undefined {
  let pausedAt = performance.now()
  async function rest(): Promise<void> {
    await pause()
    pausedAt = performance.now()
  }
  return () => (performance.now() - pausedAt > workMs ? rest() : undefined)
}

/**
 * Runs work that may take seconds, during which leases must be renewed and other requests answered.
 * `afterPause` may throw, to end it.
 */
export async function inSteps<Result>(
  steps: Iterator<unknown, Result>,
  afterPause?: () => Promise<void>,
): Promise<Result> {
  const pace = pacer()
  for (;;) {
    const step = steps.next()
    if (step.done) return step.value
    const resting = pace()
    if (resting) await resting.then(afterPause)
  }
}
