import { setting } from '@toolplane/service-kit'
import { z } from 'zod'

export const logLevel = z
  .string()
  .toLowerCase()
  .pipe(z.enum(['trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent']))

/** What `serve` reads for the process as a whole. */
export const processSettings = z.object({
  LOG_LEVEL: logLevel.default('info').describe('The least severe level that is logged.'),
  TOOLPLANE_DRAIN_SECONDS: z.coerce
    .number()
    .min(0)
    .prefault('5')
    .describe('How long the API and the bridge go on serving after /readyz says that they are stopping.'),
  TOOLPLANE_MONITORING_ADDRESS: setting.address
    .optional()
    .describe('Where to serve /healthz, /readyz and /metrics, as host:port. Unset: nowhere.'),
})
