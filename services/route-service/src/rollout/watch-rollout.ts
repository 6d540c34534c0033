import { keyOf, type World } from '@toolplane/model'
import type { Runtime } from '@toolplane/service-kit'
import { TracedStage } from '@toolplane/service-kit/tracing'
import { Gauge, Histogram } from 'prom-client'
import { type Progress, progressOf } from './progress.ts'
import type { Rollout } from './rollout.ts'

const mostTimed = 1000

type Sample = [labels: Record<string, string>, value: number]

/** Exports how far revisions have spread, and ends each one's trace when it is enforced. Call the result on each revision. */
export function watchRollout(rollout: Rollout, world: World, { log, metrics }: Runtime) {
  const registers = [metrics]
  const traced = new TracedStage('revision enforced', log)
  /** When this replica heard of each revision that is not yet enforced. Of a long backlog, the oldest. */
  const pending = new Map<number, number>()
  const secondsSince = (time: number) => (performance.now() - time) / 1000

  function gauge(name: string, help: string, labelNames: string[], read: () => Sample[]): void {
    const metric: Gauge = new Gauge({
      name,
      help,
      labelNames,
      registers,
      collect() {
        metric.reset()
        for (const [labels, value] of read()) metric.set(labels, value)
      },
    })
  }
  const perReplica = (name: string, help: string, read: (progress: Progress) => number) =>
    gauge(name, help, ['part', 'gateway', 'replica'], () =>
      Array.from(progressOf(rollout), (one) => [
        { part: one.part, gateway: one.gateway ?? '', replica: one.name },
        read(one),
      ]),
    )
  const perGateway = (name: string, help: string, read: (gateway: string) => number) =>
    gauge(name, help, ['gateway'], () =>
      world.objects
        .all('ToolGateway')
        .map(keyOf)
        .flatMap((gateway): Sample[] =>
          world.gateway(gateway).served ? [[{ gateway }, read(gateway)]] : [],
        ),
    )

  gauge('toolplane_revision', 'The newest revision that this replica knows.', [], () => [
    [{}, world.revision],
  ])
  perReplica('toolplane_lag_revisions', 'How many revisions a replica is behind.', ({ revision }) =>
    Math.max(world.revision - revision, 0),
  )
  perReplica('toolplane_lag_seconds', 'The age of the oldest revision that a replica lacks.', (one) => {
    for (const [revision, since] of pending) if (revision > one.revision) return secondsSince(since)
    return 0
  })
  perReplica('toolplane_replica_failing', '1 while a replica reports a problem.', (one) =>
    Number(!!one.problem),
  )
  perGateway(
    'toolplane_gateway_replicas',
    'Live replicas.',
    (gateway) => rollout.gateways.live(gateway).length,
  )
  perGateway(
    'toolplane_gateway_configs_refused',
    'Replicas whose proxy has refused the newest config.',
    (gateway) => rollout.gateways.live(gateway).filter(({ refused }) => refused).length,
  )
  gauge(
    'toolplane_tuple_scopes_rejected',
    'Routes, teams and agents whose tuples OpenFGA refuses.',
    [],
    () => [[{}, Object.keys(rollout.sync?.rejected ?? {}).length]],
  )
  gauge('toolplane_toolset_servers', 'Toolset-servers with a lease, while there is a Toolset.', [], () =>
    world.objects.all('Toolset').length > 0 ? [[{}, rollout.sync?.toolsetServers?.length ?? 0]] : [],
  )
  const enforcement = new Histogram({
    name: 'toolplane_enforcement_seconds',
    help: 'The time from storing a revision to enforcing it.',
    buckets: [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60],
    registers,
  })

  const enforced = (revision: number) =>
    rollout.tuplesWritten(revision) && rollout.confirmations(revision).every(({ confirmed }) => confirmed)
  rollout.events.on('change', () => {
    for (const [revision, since] of pending) {
      if (!enforced(revision)) continue
      pending.delete(revision)
      enforcement.observe(secondsSince(since))
    }
    traced.finish(({ revision }) => enforced(revision))
  })

  return (reloaded: boolean, traceparent?: string): void => {
    if (reloaded) pending.clear()
    if (pending.size < mostTimed) pending.set(world.revision, performance.now())
    traced.begin({ revision: world.revision }, traceparent)
  }
}
