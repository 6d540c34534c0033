import { defineService } from '@toolplane/service-kit'
import { type Leading, startSingleton } from '@toolplane/store'
import { leadSync } from './lead-sync.ts'
import { createMetrics } from './metrics.ts'
import { syncerSettings } from './settings.ts'
import { watchOpenFga } from './watch-openfga.ts'

export const tupleSyncer = defineService('tuple-syncer', syncerSettings, async (settings, runtime) => {
  const metrics = createMetrics(runtime.metrics)
  let leader: ReturnType<typeof leadSync> | undefined
  const lead = (leading: Leading) => {
    leader = leadSync(leading, settings, metrics)
    return leader
  }
  const openFga = watchOpenFga(settings, runtime.log)
  const running = await startSingleton('tuple-syncer', settings, runtime.log, lead, openFga.unready).catch(
    (error) => openFga.stop().then(() => Promise.reject(error)),
  )
  return {
    unready: running.unready,
    storeId: () => leader?.storeId(),
    stop: () => running.stop().finally(openFga.stop),
  }
})
