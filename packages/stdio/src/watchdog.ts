export interface Watched {
  /** Resolves at any answer, an error too. */
  ping(): Promise<unknown>
  /** How many requests are still awaited, of those sent before the last ping and after it. */
  awaited(): { before: number; after: number }
}

const ticksPerTimeout = 6
/** How many timeouts a call may keep others waiting. */
const patience = 10

/**
 * Calls `onHung` when a process has stopped answering pings. A server with one thread answers none while it works, so
 * it is given longer while someone waits for that work, and for ever if no one else does. Time is counted in ticks,
 * so that a suspended machine does not seem to have hung. Gives a function that ends the watch.
 */
export function watchForHang(watched: Watched, timeoutMs: number, onHung: () => void): () => void {
  let silentTicks: number | undefined
  // One that ignores pings cannot be judged by them.
  let answersPings = false

  async function ping(): Promise<void> {
    silentTicks = 0
    await watched.ping()
    silentTicks = undefined
    answersPings = true
  }

  const timer = setInterval(() => {
    if (silentTicks === undefined) return void ping()
    const { before, after } = watched.awaited()
    const timeouts = before === 0 ? 1 : before + after > 1 ? patience : Infinity
    if (!answersPings || ++silentTicks < timeouts * ticksPerTimeout) return
    clearInterval(timer)
    onHung()
  }, timeoutMs / ticksPerTimeout)
  void ping()
  return () => clearInterval(timer)
}
