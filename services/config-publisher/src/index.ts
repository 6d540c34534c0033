import { natsSettings } from '@toolplane/events'
import { defineService } from '@toolplane/service-kit'
import { databaseSettings, startSingleton } from '@toolplane/store'
import { Counter } from 'prom-client'
import { z } from 'zod'
import { publishPlans } from './publish-plans.ts'

const settings = z.object({ ...databaseSettings, ...natsSettings })

export const configPublisher = defineService('config-publisher', settings, (settings, { log, metrics }) => {
  const published = new Counter({
    name: 'toolplane_plans_published_total',
    help: 'Gateway plans pushed to NATS.',
    registers: [metrics],
  })
  return startSingleton('config-publisher', settings, log, (leading) => publishPlans(leading, published))
})
