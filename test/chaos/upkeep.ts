import { grant } from '../support/manifests.ts'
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

/** Ends a service's leader, and gives the milliseconds until its standby leads. */
export async function takeOver(cluster: Cluster, service: string, signal: NodeJS.Signals): Promise<number> {
  const leader = cluster.replicas.find(({ name }) => name === cluster.leaders.get(service))
  const start = performance.now()
  const ended = leader.end(signal)
  await until(() => cluster.leaders.get(service) === leader.name && 'the standby does not lead')
  const tookMs = performance.now() - start
  await ended
  leader.start()
  await until(() => unready(cluster))
  return tookMs
}
