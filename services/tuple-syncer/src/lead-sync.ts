import { recheckChannel, reportEveryMs, rollCallChannel, syncReportChannel } from '@toolplane/events'
import { claimStore, connectFga, findStore } from '@toolplane/fga/owner'
import { type RunningService, startWorker } from '@toolplane/service-kit'
import { TracedStage } from '@toolplane/service-kit/tracing'
import { followWorld, type Leading, readHead } from '@toolplane/store'
import type { SyncerMetrics } from './metrics.ts'
import { startScanner } from './scanner.ts'
import type { SyncerSettings } from './settings.ts'
import { StoreSync } from './store-sync.ts'

const storeCheckEveryMs = 2000
const mostRechecks = 10_000

/** One term as the leading syncer: it decides when passes, scans and reports happen. */
export function leadSync(
  leading: Leading,
  settings: SyncerSettings,
  metrics: SyncerMetrics,
): RunningService & { storeId(): string | undefined } {
  const { bus, database, log, term } = leading
  const api = connectFga(settings)
  let sync: StoreSync | undefined
  let startOver = false
  let checkedAt = 0
  let scannedAt = 0
  let problem: string | undefined = 'has not synced yet'
  const rechecks: ((done?: true) => void)[] = []

  const traced = new TracedStage('tuples written', log)
  const follower = followWorld(leading, (world, effect, reloaded, traceparent) => {
    traced.begin({ revision: world.revision }, traceparent)
    if (reloaded) startOver = true
    // After a reload too: a pass under way must not add from the new world without removing what that lacks.
    sync?.note(effect)
    worker.wake()
  })

  function report(): void {
    const progress = sync?.report()
    // Past the lease another syncer may have its own bridges, of which this one knows nothing.
    if (!progress || startOver || term.remainingMs() <= 0) return
    const { revision } = follower.world
    traced.finish((work) => work.revision <= progress.through || progress.overtaken.includes(work.revision))
    bus.publish(syncReportChannel, { ...progress, head: { revision, id: String(follower.idOf(revision)) } })
  }

  async function currentSync(): Promise<StoreSync> {
    if (sync && performance.now() - checkedAt > storeCheckEveryMs) {
      const storeId = await findStore(api, settings.OPENFGA_STORE_NAME)
      if (storeId !== sync.store.storeId || !(await sync.intact())) startOver = true
      checkedAt = performance.now()
    }
    if (sync && !startOver) return sync
    await sync?.close()
    sync = undefined
    const { installation } = await readHead(database.db)
    const store = await claimStore(api, settings.OPENFGA_STORE_NAME, installation)
    startOver = false
    sync = new StoreSync({ ...leading, api, world: follower.world, installation, metrics }, store)
    return sync
  }

  const worker = startWorker({ task: 'sync tuples', log, everyMs: storeCheckEveryMs }, async (signal) => {
    if (!follower.loaded()) return
    const asked = rechecks.length
    const repairing = scannedAt
    try {
      const current = await currentSync()
      await current.pass(signal, report)
      problem = undefined
      if (!current.settled()) return worker.wake()
    } catch (error) {
      problem = (error as Error).message
      await sync?.emptyCaches()
      throw error
    }
    metrics.scanned.set(repairing / 1000)
    for (const answer of rechecks.splice(0, asked)) answer(true)
  })

  const scanner = startScanner({
    log,
    everyMs: settings.TOOLPLANE_DRIFT_SCAN_SECONDS * 1000,
    current: () => sync,
    wake: worker.wake,
    onFinished(startedAt) {
      scannedAt = startedAt
    },
  })

  const reporter = setInterval(report, reportEveryMs)
  const subscriptions = [
    bus.onConnect(report),
    bus.subscribe(rollCallChannel, report),
    bus.subscribe(recheckChannel, async ({ scopes }) => {
      // While passes fail no one is answered, and the list of those who wait would only grow.
      if (rechecks.length >= mostRechecks) return undefined
      sync?.readAgain(scopes)
      worker.wake()
      return new Promise((answer) => rechecks.push(answer))
    }),
  ]

  return {
    storeId: () => sync?.store.storeId,
    unready: () => problem,
    async stop() {
      clearInterval(reporter)
      for (const unsubscribe of subscriptions) unsubscribe()
      await Promise.all([follower.stop(), worker.stop(), scanner.stop()])
      await sync?.close()
    },
  }
}
