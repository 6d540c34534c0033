import { type Logger, type RunningService, startWorker } from '@toolplane/service-kit'
import type { StoreFinder } from './store-finder.ts'

/**
 * A bridge is ready once it has seen its store. It stays so through an outage of OpenFGA,
 * which all replicas share: a refusal with a reason serves the caller better than no bridge.
 */
export function watchReadiness(stores: StoreFinder<unknown>, log: Logger): RunningService {
  let found = false
  const worker = startWorker({ task: 'find the store in OpenFGA', log, everyMs: 60_000 }, async () => {
    found ||= (await stores.find()) !== undefined
    if (!found) throw new Error('there is no store of that name, with a model')
  })
  return { unready: () => (found ? undefined : 'has not found its store in OpenFGA'), stop: worker.stop }
}
