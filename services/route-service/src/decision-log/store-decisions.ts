import { consumeDecisions } from '@toolplane/events'
import { startWorker, type Worker } from '@toolplane/service-kit'
import { appendDecisions } from '@toolplane/store'
import type { Context } from '../context.ts'

/** Moves the bridges' decisions from JetStream into Postgres. The replicas share the work. */
export const storeDecisions = ({ bus, database, log }: Context): Worker =>
  startWorker({ task: 'store decisions', log, everyMs: 100 }, (signal) =>
    consumeDecisions(
      bus,
      signal,
      (batch) => appendDecisions(database.db, batch),
      (err) => log.error({ err }, 'a message in the decision stream is no batch of decisions'),
    ),
  )
