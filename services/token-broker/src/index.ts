import { Bus } from '@toolplane/events'
import { brokerHealthChannel } from '@toolplane/events/links'
import { defineService, startWorker, type Worker } from '@toolplane/service-kit'
import { faultOf, followWorld, openDatabase } from '@toolplane/store'
import type { Context } from './context.ts'
import { Keyring } from './keyring.ts'
import { serveLinking } from './linking.ts'
import { brokerMetrics } from './metrics.ts'
import { brokerSettings } from './settings.ts'
import { tokenEndpoint } from './token-endpoint.ts'
import { TokenKeeper } from './token-keeper.ts'
import { countByKey, startUpkeep } from './upkeep.ts'

/** Holds people's tokens for upstreams, and gives each to a gateway for that person's calls. */
export const tokenBroker = defineService('token-broker', brokerSettings, async (settings, runtime) => {
  const { log, resolve } = runtime
  const database = await openDatabase(settings)
  const bus = new Bus(settings, log)
  let upkeep: Worker | undefined
  const follower = followWorld({ database, bus, log }, (_, { changes }) => {
    if (changes.some(({ kind, before }) => kind === 'AccountLink' && before)) upkeep?.wake()
  })
  const keyring = new Keyring(settings.TOOLPLANE_BROKER_KEYS)
  const metrics = brokerMetrics(runtime.metrics)
  const context: Context = { settings, db: database.db, bus, follower, keyring, log, metrics, resolve }

  let fault: string | undefined = 'has not reached Postgres'
  const watcher = startWorker({ task: 'use Postgres', log, everyMs: 2000 }, async () => {
    fault = await follower.catchUp().then(
      () => undefined,
      (error) => faultOf(error).cause,
    )
    if (fault) throw new Error(fault)
    upkeep ??= startUpkeep(context)
  })
  const linking = serveLinking(context)
  bus.subscribe(brokerHealthChannel, () => countByKey(context), 'any')
  const keeper = new TokenKeeper(context)
  const endpoint = tokenEndpoint(context, keeper)

  async function stop(): Promise<void> {
    await Promise.all([endpoint.close(), linking.stop(), watcher.stop()])
    await Promise.all([keeper.stop(), upkeep?.stop(), follower.stop()])
    await Promise.all([bus.close(), database.close()])
  }
  await endpoint.listen(settings.TOOLPLANE_BROKER_BIND).catch(async (error) => {
    await stop()
    throw error
  })
  // Gateways get their tokens without NATS, so its absence is no reason to turn them away.
  return { unready: () => fault, stop }
})
