import { Bus, natsSettings } from '@toolplane/events'
import { kubeSettings, startClusterService } from '@toolplane/kube'
import { defineService } from '@toolplane/service-kit'
import { z } from 'zod'
import { writeStatuses } from './write-statuses.ts'

const settings = z.object({ ...kubeSettings, ...natsSettings })

/** Turns the route service's status events into the status of the cluster's objects. */
export const statusWriter = defineService('status-writer', settings, async (given, { log }) =>
  startClusterService('status-writer', given, log, (term) => {
    const bus = new Bus(given, log)
    const writing = writeStatuses(term, bus)
    return {
      unready: () => bus.unready() ?? writing.unready(),
      async stop() {
        await writing.stop()
        await bus.close()
      },
    }
  }),
)
