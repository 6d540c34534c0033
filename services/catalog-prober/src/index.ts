import { setMaxListeners } from 'node:events'
import { Bus, natsSettings } from '@toolplane/events'
import { protectedResourceChannel } from '@toolplane/events/links'
import { lookUpChannel, proberHealthChannel, proberProbes } from '@toolplane/events/probes'
import { lookUp, serveProbes } from '@toolplane/probe'
import { readProtectedResource } from '@toolplane/probe/protected-resource'
import { defineService } from '@toolplane/service-kit'
import { z } from 'zod'

/** Dials the URLs that tenants choose, when the route service asks. So it holds no secret but its NATS user. */
export const catalogProber = defineService(
  'catalog-prober',
  z.object(natsSettings),
  async (settings, { log, resolve }) => {
    const bus = new Bus(settings, log)
    const probes = serveProbes({ bus, resolve }, proberProbes, async (target) => target)
    // Without its zone, which is this machine's own.
    const addressesOf = async (url: string) =>
      (await lookUp(url, resolve)).map((one) => one.replace(/%.*/, ''))
    bus.subscribe(lookUpChannel, (url) => addressesOf(url).catch(() => []), 'any')
    const stopping = new AbortController()
    setMaxListeners(0, stopping.signal)
    bus.subscribe(
      protectedResourceChannel,
      (target) => readProtectedResource(target, resolve, stopping.signal),
      'any',
    )
    bus.subscribe(proberHealthChannel, () => true as const, 'any')
    return {
      unready: bus.unready,
      async stop() {
        stopping.abort()
        await probes.stop()
        await bus.close()
      },
    }
  },
)
