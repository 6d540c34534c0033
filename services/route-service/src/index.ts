import type { AddressInfo } from 'node:net'
import { serveDefinitions } from '@toolplane/events/definitions'
import { ManifestError } from '@toolplane/manifests'
import { defaultApiAudience, gatewayDefaultsRef } from '@toolplane/model'
import {
  defineService,
  formatAddress,
  type RunningService,
  startWorker,
  whileLeading,
} from '@toolplane/service-kit'
import { faultOf, leaseStore, migrate, readDefinitions } from '@toolplane/store'
import { scheduleProbes } from './catalog/schedule-probes.ts'
import { takeSightings } from './catalog/sightings.ts'
import { publishStatus } from './cluster/publish-status.ts'
import { type Context, openContext } from './context.ts'
import { followCaipe } from './discovery/follow-caipe.ts'
import { recordExpiries } from './expiry/record-expiries.ts'
import { watchDecisionLog } from './health/storage.ts'
import { watchWebhooks } from './health/webhooks.ts'
import { apiAudiencesOf } from './http/api-issuers.ts'
import { endLinks } from './links/end-links.ts'
import { startRelay } from './relay/relay.ts'
import { tidyRequests } from './requests/tidy-requests.ts'
import { createApi } from './server.ts'
import { routeServiceSettings } from './settings.ts'
import { changesOfDefaults } from './writes/keep-agents.ts'
import { refuseNewKeys } from './writes/url-keys.ts'
import { systemAuthor } from './writes/writer.ts'

interface Job {
  stop(): unknown
}

const stopAll = async (jobs: Job[]) => void (await Promise.all(jobs.map((job) => job.stop())))

/** The default policy is stored like any object, so that every service and every past answer agrees on it. */
async function prepareDatabase(context: Context): Promise<void> {
  const { database, writer, settings, log } = context
  await migrate(database)
  const consoleUrl = settings.TOOLPLANE_CONSOLE_URL
  const apiAudiences = apiAudiencesOf(settings)
  const spec = {
    ...settings.TOOLPLANE_GATEWAY_DEFAULTS,
    ...(consoleUrl && { consoleUrl }),
    ...(String(apiAudiences) !== defaultApiAudience && { apiAudiences }),
  }
  await refuseNewKeys(context, [{ object: { ...gatewayDefaultsRef, spec } }])
  await writer.commit(systemAuthor('settings'), (world, now) => {
    const { changes, kept } = changesOfDefaults(world, spec, now)
    for (const { client, agent } of kept) {
      log.error(
        `client ${client} stays agent:${agent}'s, though TOOLPLANE_GATEWAY_DEFAULTS no longer says so, since that agent still has a Block or grants; list the client again, or remove those and restart`,
      )
    }
    return changes
  })
}

function startJobs(context: Context): Job[] {
  const lease = { leases: leaseStore(context.database), name: 'route-service', log: context.log }
  const singletons = whileLeading(lease, (): RunningService => {
    const jobs = [
      scheduleProbes(context),
      publishStatus(context),
      followCaipe(context),
      recordExpiries(context),
      tidyRequests(context),
      endLinks(context),
    ]
    return { unready: () => undefined, stop: () => stopAll(jobs) }
  })
  const definitions = {
    stop: serveDefinitions(context.bus, (digests) => readDefinitions(context.database.db, digests)),
  }
  return [
    singletons,
    startRelay(context),
    takeSightings(context),
    definitions,
    watchDecisionLog(context),
    watchWebhooks(context),
  ]
}

export const routeService = defineService(
  'route-service',
  routeServiceSettings,
  async (settings, runtime) => {
    const context = await openContext(settings, runtime)
    let jobs: Job[] | undefined
    let unready: string | undefined = 'has not reached Postgres'
    const api = await createApi(context, () => jobs !== undefined)
    await api.listen(settings.TOOLPLANE_API_ADDRESS).catch(async (error) => {
      await context.close()
      throw error
    })

    const watcher = startWorker({ task: 'use Postgres', log: runtime.log, everyMs: 2000 }, async () => {
      try {
        if (!jobs) await prepareDatabase(context)
        jobs ??= startJobs(context)
        await context.follower.catchUp()
        unready = undefined
      } catch (error) {
        unready =
          error instanceof ManifestError
            ? `cannot take TOOLPLANE_GATEWAY_DEFAULTS: ${error.message}`
            : faultOf(error as Error).cause
        throw error
      }
    })

    const { port } = api.server.address() as AddressInfo
    return {
      url: `http://${formatAddress({ ...settings.TOOLPLANE_API_ADDRESS, port })}`,
      // Writes are stored without NATS, so its absence is no reason to turn requests away.
      unready: () => unready,
      async stop() {
        await watcher.stop()
        await api.close()
        await stopAll(jobs ?? [])
        await context.close()
      },
    }
  },
)
