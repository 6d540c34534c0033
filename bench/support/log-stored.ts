import { Bus, decisionStream } from '@toolplane/events'
import { createLogger } from '@toolplane/service-kit'
import type { Installation } from './installation.ts'
import { until } from './timing.ts'

/** Storing the log may lag, and must not take the cores from whatever is measured next. */
export async function logStored({ environment }: Installation): Promise<void> {
  const bus = new Bus({ NATS_URL: [environment.NATS_URL], NATS_REPLICAS: 1 }, createLogger('error'))
  await until('the decision log is stored', async () => {
    const { streams } = await bus.manager()
    return (await streams.info(decisionStream.name)).state.messages === 0
  })
  await bus.close()
}
