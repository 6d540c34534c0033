import { startWorker, type Worker } from '@toolplane/service-kit'
import { trimDecisions } from '@toolplane/store/queries/decisions-trim'
import type { Context } from '../context.ts'

const dayMs = 86_400_000

export const trimDecisionLog = ({ database, settings, log }: Context): Worker =>
  startWorker({ task: 'delete old decisions', log, everyMs: 15 * 60_000 }, async (signal) => {
    const days = settings.TOOLPLANE_DECISION_RETENTION_DAYS
    if (days > 0) await trimDecisions(database.db, new Date(Date.now() - days * dayMs), signal)
  })
