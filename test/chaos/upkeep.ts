import { grant } from '../support/manifests.ts'
import { query } from '../support/servers.ts'
import { write } from './clients.ts'
import type { Cluster } from './cluster.ts'
import { unready } from './converge.ts'
import { grantNames } from './history.ts'
import { until } from './until.ts'
import { newRoute } from './workload.ts'

/** Stops and starts each replica, and goes on to the next when all are ready, as a Deployment does. */
export async function rollingRestart(cluster: Cluster): Promise<void> {
  for (const replica of cluster.replicas) {
    const status = await replica.end('SIGTERM')
    if (status !== 0) throw new Error(`${replica.name} ended with ${status}`)
    replica.start()
    await until(() => unready(cluster))
  }
}

/** Adds a route, changes it and deletes it, waiting until each step is enforced. */
export async function churnRoute(cluster: Cluster, name: string): Promise<void> {
  const steps = [
    () => [newRoute(cluster, name), grant(grantNames(name)[0], name, [`user:${name}`], { tools: ['get_*'] })],
    () => [newRoute(cluster, name, { toolFilter: { deny: ['get_secret'] } })],
    () => [{ kind: 'ToolRoute', metadata: { name } }],
  ]
  for (const [index, step] of steps.entries()) {
    if (!(await write(cluster, cluster.clients[index % 2], step(), 60)))
      throw new Error(`a change to ${name} was not enforced`)
  }
}

export const singletons = ['tuple-syncer', 'config-publisher']

/** What a leader can lose while it keeps Postgres, and so its lease. */
export const cutOffs = [
  ['tuple-syncer', 'NATS_URL'],
  ['tuple-syncer', 'OPENFGA_URL'],
  ['config-publisher', 'NATS_URL'],
]

/** Ends a service's leader, and gives the milliseconds until its standby leads. That one must then enforce a change. */
export async function takeOver(cluster: Cluster, service: string, signal: NodeJS.Signals): Promise<number> {
  const leader = cluster.leaderOf(service)
  const leases = (condition: string, ...values) =>
    query(cluster.postgres.url, `select holder from leases where name = $1 and ${condition}`, [
      service,
      ...values,
    ])
  const [{ holder }] = await leases('true')
  const start = performance.now()
  const [kept, tookMs] = await Promise.all([
    leader.end(signal).then(() => leases('holder = $2 and expires_at > clock_timestamp()', holder)),
    until(() => cluster.leaderOf(service) === leader && 'the standby does not lead').then(
      () => performance.now() - start,
    ),
  ])
  if (signal === 'SIGTERM' && kept.length > 0) throw new Error(`${leader.name} stopped and kept its lease`)
  if (!(await write(cluster, cluster.clients[0], [newRoute(cluster, 'marker-0')], 60)))
    throw new Error(`the standby of ${leader.name} enforced no change`)
  leader.start()
  await until(() => unready(cluster))
  return tookMs
}
