import { tableStream } from '@toolplane/events'
import type { Cluster } from './cluster.ts'
import type { Random } from './random.ts'
import type { Meddling } from './record.ts'
import { findStore } from './store.ts'
import { until } from './until.ts'
import { cutOffs } from './upkeep.ts'
import { busyRoutes, intruder } from './workload.ts'

export interface Fault {
  kind: string
  /** Faults with the same target wait for each other. */
  target: string
  weight: number
  /** It leaves alone all that a call needs: the proxies, the bridges, the toolset-servers and OpenFGA. */
  controlPlane: boolean
  inject(random: Random): unknown
  heal?(): unknown
}

const fault = (kind, target, weight, controlPlane, inject, heal?): Fault => ({
  kind,
  target,
  weight,
  controlPlane,
  inject,
  heal,
})

/** A call passes through these. */
export const onCallPath = ['authz-bridge', 'toolset-server']

function processFaults(cluster: Cluster): Fault[] {
  return cluster.replicas.flatMap((replica) => {
    const { name, service } = replica
    const control = !onCallPath.includes(service)
    const weight = service === 'tuple-syncer' ? 4 : 2
    const signal = (name: NodeJS.Signals) => () => replica.process.signal(name)
    const start = () => replica.start()
    return [
      fault('SIGKILL', name, weight, control, () => replica.end('SIGKILL'), start),
      fault('SIGTERM', name, weight / 2, control, () => replica.end('SIGTERM'), start),
      fault('SIGSTOP', name, weight * 2, control, signal('SIGSTOP'), signal('SIGCONT')),
    ]
  })
}

function linkFaults(cluster: Cluster): Fault[] {
  return cluster.replicas.flatMap(({ name, service, links }) =>
    Object.entries(links).flatMap(([setting, each]) => {
      const target = `${name} ${setting}`
      const control = !onCallPath.includes(service) || setting === 'NATS_URL'
      const all =
        (action: string, ...given) =>
        () =>
          each.map((link) => link[action](...given))
      return [
        fault('connections cut', target, 1, control, all('cut'), all('restore')),
        fault('connections blackholed', target, 2, control, all('blackhole'), all('restore')),
        fault('connections slow', target, 1, control, all('slow', 200), all('restore')),
        fault('connections stranded', target, 1, control, all('strand')),
      ]
    }),
  )
}

/** Each lasts until the standby leads, unless another fault keeps that from happening. */
function leaderFaults(cluster: Cluster): Fault[] {
  return cutOffs.map(([service, setting]) => {
    let links = []
    async function cutOff() {
      const leader = cluster.leaderOf(service)
      links = leader.links[setting]
      for (const link of links) link.cut()
      await until(() => cluster.leaderOf(service) === leader, 4000).catch(() => {})
    }
    return fault('leader cut off', `${service} leader ${setting}`, 2, true, cutOff, () =>
      links.map((link) => link.restore()),
    )
  })
}

function natsFaults({ nats, bus }: Cluster): Fault[] {
  const all = (action: string) => () => Promise.all(nats.map((node) => node[action]()))
  let lost = nats[0]
  async function loseLeader() {
    const info = async () => (await bus.manager()).streams.info(tableStream)
    const leader = (await info().catch(() => {}))?.cluster?.leader
    lost = nats.find(({ name }) => name === leader) ?? lost
    await lost.crash()
  }
  return [
    fault('NATS killed', 'nats', 3, true, all('crash'), all('start')),
    fault('JetStream wiped', 'nats', 3, true, () => all('crash')().then(all('wipe')), all('start')),
    ...(nats.length > 1
      ? [fault('NATS leader killed', 'nats', 5, true, loseLeader, () => lost.start())]
      : []),
  ]
}

function tupleFaults(cluster: Cluster): Fault[] {
  const { strays, erasures } = cluster.record
  // OpenFGA's own faults have the same target, so it is up while these run. Its store may be missing.
  const meddle =
    (noted: Meddling[], act, routes = busyRoutes) =>
    async (random: Random) => {
      const meddling: Meddling = { route: random.pick(routes), from: Date.now() }
      noted.push(meddling)
      const outcome = await findStore(cluster)
        .then((store) => act(store, meddling.route))
        .catch(() => false)
      // OpenFGA lets a deleted store be scanned, so only convergence ends that excuse.
      if (meddling.route) meddling.done = Date.now()
      return outcome
    }
  const add = (store, route: string) =>
    store.write({ user: `user:${intruder}`, relation: 'caller', object: `mcp:${route}` })
  async function remove(store, route: string) {
    const { tuples } = await store.post('read', { tuple_key: { object: `mcp:${route}` } })
    await store.delete(...tuples.map(({ key: { user, relation, object } }) => ({ user, relation, object })))
  }
  const deleteStore = ({ id }) => fetch(`${cluster.openfga.url}/stores/${id}`, { method: 'DELETE' })
  return [
    fault('tuple added', 'openfga', 10, true, meddle(strays, add)),
    fault('tuples removed', 'openfga', 10, true, meddle(erasures, remove)),
    fault('store deleted', 'openfga', 5, false, meddle(erasures, deleteStore, [])),
  ]
}

/** Every fault that a cluster can be given. An `inject` that gives `false` found nothing to break. */
export function faultsOf(cluster: Cluster): Fault[] {
  const { postgres, openfga, gateways, webhook } = cluster
  const setDown = (isDown: boolean) => () => Object.assign(webhook, { isDown })
  const signal = (name: string) => () => openfga.child.signal(name)
  return [
    ...processFaults(cluster),
    ...linkFaults(cluster),
    ...leaderFaults(cluster),
    ...natsFaults(cluster),
    ...tupleFaults(cluster),
    fault('Postgres crashed', 'postgres', 5, true, postgres.crash, postgres.start),
    fault('webhook down', 'webhook', 8, true, setDown(true), setDown(false)),
    fault('OpenFGA killed', 'openfga', 4, false, openfga.crash, openfga.start),
    fault('OpenFGA paused', 'openfga', 4, false, signal('SIGSTOP'), signal('SIGCONT')),
    ...gateways.flatMap(({ name, set, crash, start }) => [
      fault(
        'proxy misses configs',
        name,
        5,
        true,
        () => set('miss'),
        () => set('load'),
      ),
      fault(
        'proxy refuses configs',
        name,
        3,
        true,
        () => set('refuse'),
        () => set('load'),
      ),
      fault('proxy killed', name, 2, false, crash, start),
    ]),
  ]
}
