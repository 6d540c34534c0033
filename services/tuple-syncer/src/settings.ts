import { natsSettings } from '@toolplane/events'
import { fgaSettings } from '@toolplane/fga'
import { setting } from '@toolplane/service-kit'
import { databaseSettings } from '@toolplane/store'
import { z } from 'zod'

export const syncerSettings = z.object({
  ...databaseSettings,
  ...natsSettings,
  ...fgaSettings,
  TOOLPLANE_DRIFT_SCAN_SECONDS: setting.seconds
    .prefault('300')
    .describe('The pause between scans of the whole store for tuples that someone else changed.'),
})

export type SyncerSettings = z.output<typeof syncerSettings>
