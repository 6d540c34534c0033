import { connectFga } from '@toolplane/fga/owner'
import { type Logger, type RunningService, startWorker } from '@toolplane/service-kit'
import type { SyncerSettings } from './settings.ts'

const timeoutMs = 2000

/** Runs on standbys too, which must know whether they could do better than the leader. */
export function watchOpenFga(settings: SyncerSettings, log: Logger): RunningService {
  const api = connectFga(settings)
  const stopping = new AbortController()
  let problem: string | undefined = 'has not reached OpenFGA'
  const worker = startWorker({ task: 'reach OpenFGA', log, everyMs: 1000 }, async () => {
    try {
      const options = { timeout: timeoutMs, signal: stopping.signal }
      await api.listStores(1, undefined, settings.OPENFGA_STORE_NAME, options)
      problem = undefined
    } catch (error) {
      problem = `cannot reach OpenFGA: ${(error as Error).message}`
      throw error
    }
  })
  return {
    unready: () => problem,
    stop() {
      stopping.abort()
      return worker.stop()
    },
  }
}
