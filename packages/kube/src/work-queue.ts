import type { Logger } from '@toolplane/service-kit'
import PQueue from 'p-queue'
import { hasStatus } from './client.ts'

const concurrency = 16
const firstRetryMs = 100
const longestRetryMs = 10_000

/** Handles each key that is added, one run per key at a time. A failure is retried later, and holds up no other key. */
export class WorkQueue {
  readonly #queue = new PQueue({ concurrency })
  readonly #states = new Map<string, 'waiting' | 'running' | 'again'>()
  readonly #timers = new Map<string, NodeJS.Timeout>()
  readonly #failures = new Map<string, number>()
  readonly #log: Logger
  readonly #handle: (key: string) => Promise<void>

  constructor(log: Logger, handle: (key: string) => Promise<void>) {
    this.#log = log
    this.#handle = handle
  }

  add(key: string): void {
    const state = this.#states.get(key)
    if (state === 'running') this.#states.set(key, 'again')
    if (state || this.#queue.isPaused) return
    clearTimeout(this.#timers.get(key))
    this.#timers.delete(key)
    this.#states.set(key, 'waiting')
    void this.#queue.add(() => this.#run(key))
  }

  addAfter(key: string, delayMs: number): void {
    clearTimeout(this.#timers.get(key))
    this.#timers.set(key, setTimeout(() => this.add(key), delayMs).unref())
  }

  async stop(): Promise<void> {
    this.#queue.pause()
    this.#queue.clear()
    await this.#queue.onIdle()
    for (const timer of this.#timers.values()) clearTimeout(timer)
  }

  async #run(key: string): Promise<void> {
    this.#states.set(key, 'running')
    try {
      await this.#handle(key)
      this.#failures.delete(key)
    } catch (err) {
      const failures = (this.#failures.get(key) ?? 0) + 1
      this.#failures.set(key, failures)
      // A conflict means that the copy in memory was behind, which the watch mends.
      this.#log[failures % 30 === 5 && !hasStatus(err, 409) ? 'warn' : 'debug'](
        { err, key },
        'retrying a write',
      )
      this.addAfter(key, Math.min(firstRetryMs * 2 ** (failures - 1), longestRetryMs))
    }
    const again = this.#states.get(key) === 'again'
    this.#states.delete(key)
    if (again) this.add(key)
  }
}
