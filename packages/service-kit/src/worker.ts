import type { Logger } from 'pino'

export interface Worker {
  /** Asks for a pass now. Any number of calls during a pass lead to one more. */
  wake(): void
  /** Resolves when the pass under way has ended. */
  stop(): Promise<void>
}

export interface WorkerOptions {
  /** Completes "failed to …" in the log. */
  task: string
  log: Logger
  /** The pause between passes when nothing wakes it. */
  everyMs: number
}

const firstRetryMs = 50
const longestRetryMs = 500
// Services start in any order, so the first second or two of failures is nothing to report.
const failuresBeforeWarning = 7

const retryMs = (failures: number): number => Math.min(firstRetryMs * 2 ** (failures - 1), longestRetryMs)

/** Runs a pass at once, then on a timer and on request, one at a time. A failed pass is retried for ever. */
export function startWorker(
  { task, log, everyMs }: WorkerOptions,
  pass: (signal: AbortSignal) => Promise<void>,
): Worker {
  const stopping = new AbortController()
  const { signal } = stopping
  let wanted = false
  let failures = 0
  let endPause = () => {}

  const pause = (ms: number) =>
    new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, ms)
      endPause = () => {
        clearTimeout(timer)
        resolve()
      }
    })

  const running = (async () => {
    // The first pass may refer to the worker itself.
    await Promise.resolve()
    while (!signal.aborted) {
      wanted = false
      const startedAt = performance.now()
      try {
        await pass(signal)
        if (failures >= failuresBeforeWarning) log.info(`able to ${task} again`)
        failures = 0
      } catch (err) {
        const level = ++failures % 120 === failuresBeforeWarning ? 'warn' : 'debug'
        if (!signal.aborted) log[level]({ err }, `failed to ${task}; retrying`)
      }
      if (signal.aborted) break
      // A pass that timed out has done its waiting.
      if (failures > 0)
        await pause(Math.max(retryMs(failures) - (performance.now() - startedAt), firstRetryMs))
      else if (!wanted) await pause(everyMs)
    }
  })()

  return {
    wake() {
      wanted = true
      if (failures === 0) endPause()
    },
    stop() {
      stopping.abort()
      endPause()
      return running
    },
  }
}
