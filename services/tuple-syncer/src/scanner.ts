import { setTimeout as sleep } from 'node:timers/promises'
import { type Logger, startWorker, type Worker } from '@toolplane/service-kit'
import { chunk, shuffle } from 'es-toolkit'
import type { StoreSync } from './store-sync.ts'

export interface ScannerOptions {
  log: Logger
  everyMs: number
  current(): StoreSync | undefined
  /** Asks for a pass, which repairs what was found and tells the bridges. */
  wake(): void
  onFinished(startedAt: number): void
}

const stepMs = 1000

/**
 * Compares the store with what was written, and then has every cached answer asked again: a stray tuple may have come
 * and gone unseen. That is spread over half the period, since OpenFGA may be unable to take all the traffic at once.
 */
export function startScanner({ log, everyMs, current, wake, onFinished }: ScannerOptions): Worker {
  const renewalMs = everyMs / 2
  return startWorker({ task: 'scan for drift', log, everyMs: everyMs - renewalMs }, async (signal) => {
    const sync = current()
    if (!sync) return
    const startedAt = Date.now()
    await sync.scan(signal)
    wake()
    // Shuffled, because agents come last and have the most answers.
    const scopes = shuffle(sync.indexedScopes())
    const steps = chunk(scopes, Math.ceil((scopes.length * stepMs) / renewalMs) || 1)
    for (const step of steps) {
      await sleep(renewalMs / steps.length, undefined, { signal })
      sync.renewAnswers(step)
      wake()
    }
    onFinished(startedAt)
    wake()
  })
}
