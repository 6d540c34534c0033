import { Bus, natsSettings } from '@toolplane/events'
import { defineService, setting, startWorker, whileLeading } from '@toolplane/service-kit'
import { databaseSettings, faultOf, followWorld, leaseStore, openDatabase } from '@toolplane/store'
import { z } from 'zod'
import type { Context } from './context.ts'
import { findGaps } from './find-gaps.ts'
import { moveOldLog } from './move-old-log.ts'
import { replaceStuckStreams } from './replace-stuck-streams.ts'
import { rollUpDecisionLog } from './roll-up-log.ts'
import { storeDecisions } from './store-decisions.ts'
import { trimDecisionLog } from './trim-log.ts'
import { deliverToWebhooks } from './webhooks/deliver.ts'
import { webhookSettings } from './webhooks/settings.ts'

const settings = z.object({
  ...databaseSettings,
  ...natsSettings,
  TOOLPLANE_DECISION_RETENTION_DAYS: setting.count
    .max(36_500)
    .prefault('90')
    .describe('How long decisions are kept. 0 keeps them for ever.'),
  ...webhookSettings.shape,
})

function startJobs(context: Context, given: z.output<typeof settings>): { stop(): Promise<void> }[] {
  const lease = { leases: leaseStore(context.database), name: 'decision-logger', log: context.log }
  return [
    storeDecisions(context),
    findGaps(context),
    replaceStuckStreams(context),
    rollUpDecisionLog(context),
    whileLeading(lease, (term) => {
      const led = [
        trimDecisionLog(context, given.TOOLPLANE_DECISION_RETENTION_DAYS),
        moveOldLog(context),
        deliverToWebhooks(context, term, given),
      ]
      return {
        unready: () => undefined,
        stop: async () => void (await Promise.all(led.map((job) => job.stop()))),
      }
    }),
  ]
}

/** Stores, rolls up and trims the decision log. The replicas share the work, and one trims and sends to webhooks. */
export const decisionLogger = defineService('decision-logger', settings, async (given, { log }) => {
  const database = await openDatabase(given)
  const bus = new Bus(given, log)
  const follower = followWorld({ database, bus, log }, () => {})
  let jobs: ReturnType<typeof startJobs> | undefined
  let fault: string | undefined = 'has not reached Postgres'

  // The jobs wait for the first read, which fails until the route service has migrated the database.
  const watcher = startWorker({ task: 'use Postgres', log, everyMs: 2000 }, async () => {
    await follower.catchUp().catch((error) => {
      fault = faultOf(error).cause
      throw error
    })
    fault = undefined
    jobs ??= startJobs({ database, bus, follower, log }, given)
  })

  return {
    unready: () => fault ?? bus.unready(),
    async stop() {
      await watcher.stop()
      await Promise.all([follower, ...(jobs ?? [])].map((job) => job.stop()))
      await Promise.all([bus.close(), database.close()])
    },
  }
})
