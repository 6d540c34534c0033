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
    .describe(
      'How often the whole store is scanned for tuples that someone else changed, and every cached answer renewed.',
    ),
})

export type SyncerSettings = z.output<typeof syncerSettings>
