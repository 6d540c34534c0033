import type { HealthCheck } from '@toolplane/api'
import { failed, passed, unchecked, upstreamRemedies } from '@toolplane/api/health-checks'
import type { ResolvedRoute } from '@toolplane/model'
import { readProbes } from '@toolplane/store'
import pTimeout from 'p-timeout'
import { targetIdOf } from '../catalog/probe-target.ts'
import type { Context } from '../context.ts'
import { catalogFinding } from '../rollout/route-status.ts'

const patienceMs = 2000

/** What the last probe found. */
export async function checkCatalog(
  { database, follower }: Context,
  route: ResolvedRoute,
): Promise<HealthCheck> {
  const reading = readProbes(database.db, [targetIdOf(route)])
  const probes = await pTimeout(reading, { milliseconds: patienceMs }).catch(() => undefined)
  if (!probes) return unchecked('catalog', 'is kept in Postgres')
  const { holds, reason, message } = catalogFinding(follower.world, route, probes[0])
  if (holds) return passed('catalog', message)
  const [remedy, detail] = [upstreamRemedies[reason], `${message} (${reason})`]
  return remedy
    ? failed('catalog', detail, `${remedy}, and run \`toolplane tools ${route.key} --refresh\`.`)
    : unchecked('catalog', detail)
}
