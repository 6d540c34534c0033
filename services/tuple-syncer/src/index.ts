import { defineService } from '@toolplane/service-kit'
import { startSingleton } from '@toolplane/store'
import { leadSync } from './lead-sync.ts'
import { createMetrics } from './metrics.ts'
import { syncerSettings } from './settings.ts'

export const tupleSyncer = defineService('tuple-syncer', syncerSettings, async (settings, runtime) => {
  const metrics = createMetrics(runtime.metrics)
  let leader: ReturnType<typeof leadSync> | undefined
  const running = await startSingleton('tuple-syncer', settings, runtime.log, (leading) => {
    leader = leadSync(leading, settings, metrics)
    return leader
  })
  return { ...running, storeId: () => leader?.storeId() }
})
