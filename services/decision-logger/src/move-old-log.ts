import { setTimeout as sleep } from 'node:timers/promises'
import { startWorker, type Worker } from '@toolplane/service-kit'
import { freeOldTable, moveOldDecisions } from '@toolplane/store/queries/move-old-decisions'
import type { Context } from './context.ts'

/** It rests for as long as it works, so that new decisions and searches keep half of the time. */
export const moveOldLog = ({ database: { db }, log }: Context): Worker =>
  startWorker({ task: 'move the decisions of 0.1.0', log, everyMs: 86_400_000 }, async (signal) => {
    let [moved, began] = [0, performance.now()]
    for await (const total of moveOldDecisions(db)) {
      if (moved === 0) log.info('moving the decisions of 0.1.0 to their smaller form')
      moved = total
      await sleep(performance.now() - began, undefined, { signal })
      began = performance.now()
    }
    if (moved > 0) log.info({ moved }, 'moved the decisions of 0.1.0')
    await freeOldTable(db, signal)
  })
