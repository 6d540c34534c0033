import { setTimeout as sleep } from 'node:timers/promises'
import { shortHash } from '@toolplane/model'
import { type Logger, startWorker, type Worker } from '@toolplane/service-kit'
import { groupBy, range } from 'es-toolkit'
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
  const steps = Math.ceil(renewalMs / stepMs)
  // A scope has the same step in every scan, so that no answer outlasts a period.
  const stepOf = (scope: string) => Number.parseInt(shortHash(scope).slice(0, 8), 16) % steps
  return startWorker({ task: 'scan for drift', log, everyMs: everyMs - renewalMs }, async (signal) => {
    const sync = current()
    if (!sync) return
    const startedAt = Date.now()
    await sync.scan(signal)
    wake()
    const byStep = groupBy(sync.indexedScopes(), stepOf)
    for (const step of range(steps)) {
      await sleep(renewalMs / steps, undefined, { signal })
      sync.renewAnswers(byStep[step] ?? [])
      wake()
    }
    onFinished(startedAt)
    wake()
  })
}
