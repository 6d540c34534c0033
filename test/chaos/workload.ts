import { setTimeout as sleep } from 'node:timers/promises'
import { range } from 'es-toolkit'
import { grant, manifest, route, team } from '../support/manifests.ts'
import { call, list, readStatus, tryGatewayToken, write } from './clients.ts'
import type { Cluster } from './cluster.ts'
import { grantNames } from './history.ts'
import { neighbourChange, rivalRoutes, sharedRoutes, steadyRoute } from './neighbours.ts'
import { type Random, seeded } from './random.ts'
import { until } from './until.ts'
import { tools } from './upstream.ts'

export const users = ['alice', 'bob', 'carol', 'dave']
/** Has the steady routes, and no write changes that. */
export const steadyUser = 'steady'
/** Is never granted anything. */
export const stranger = 'stranger'
/** Has only the tuples that faults write. */
export const intruder = 'intruder'

export const busyRoutes = range(4).map((index) => `busy-${index}`)

/** Each upstream path is used once, so a call shows which version of its route it went through. */
export const newRoute = ({ upstream, record }: Cluster, name: string, spec = {}) =>
  route(name, `${upstream.url}/upstream/${name}-${record.writes.length}`, spec)

/** Declares the gateway, its Toolset and this many routes, and gives the steady ones once their tools are catalogued. */
export async function populate(cluster: Cluster, routes: number): Promise<string[]> {
  const steady = range(routes - busyRoutes.length).map((index) => `steady-${index}`)
  const manifests = [
    manifest('ToolGateway', 'tool-gateway/default'),
    manifest('Toolset', 'tool-gateway/default', { routes: ['default/*'] }),
    team('crew', [`user:${steadyUser}`]),
    ...busyRoutes.map((name) => newRoute(cluster, name)),
    ...steady.flatMap((name) => [
      steadyRoute(cluster, name),
      name === sharedRoutes[1]
        ? grant(grantNames(name)[0], name, ['team:crew'], { tools: ['get_*'] })
        : grant(grantNames(name)[0], name, [`user:${steadyUser}`]),
    ]),
  ]
  const [client] = cluster.clients
  for (const each of [manifests, rivalRoutes(cluster)])
    await until(async () => !(await write(cluster, client, each, 30)) && 'the routes are not enforced')
  await until(async () => {
    const { items } = await client.list('ToolRoute', { namespace: 'default', limit: 500 })
    return items.some(({ status }) => !status.tools?.length) && 'some routes have no catalog'
  })
  return steady
}

/** Most take access away and give other access at once, which is when a mix of two states could show. */
function nextChange(cluster: Cluster, random: Random, name: string, held: Map<string, object>) {
  const someone = () => `user:${random.pick(users)}`
  const grants = grantNames(name).map((key) =>
    grant(key, name, [random.chance(0.25) ? 'team:crew' : someone()], {
      ...random.pick([{}, {}, { tools: ['get_*'] }, { tools: ['delete_doc'] }]),
      ...(random.chance(0.2) && {
        expiresAt: new Date(Date.now() + random.between(1000, 3000)).toISOString(),
      }),
    }),
  )
  const filter = random.pick([
    {},
    { toolFilter: { deny: ['get_secret'] } },
    { toolFilter: { deny: ['delete_*'] } },
  ])
  const moved = () => [held.set(name, newRoute(cluster, name, filter)).get(name), ...grants]
  if (!held.has(name)) return moved()
  const remove = () => held.delete(name) && [{ kind: 'ToolRoute', metadata: { name } }]
  return random.pick([
    moved,
    moved,
    () => grants,
    () => grants,
    () => [route(name, held.get(name).spec.upstream.external.url, filter), ...grants],
    () => [team('crew', [someone(), `user:${steadyUser}`]), ...grants],
    () => [manifest('Block', 'barred', { subjects: [someone()] }), ...grants],
    remove,
  ])()
}

/** Repeats each step, with its pause, until stopped. */
export function repeat(steps: { pauseMs: number; run(): Promise<unknown> }[]) {
  let stopped = false
  const loops = steps.map(async ({ pauseMs, run }) => {
    while (!stopped) await Promise.all([run(), sleep(pauseMs)])
  })
  return {
    async stop() {
      stopped = true
      await Promise.all(loops)
    },
  }
}

export function startCallers(cluster: Cluster, seed: string, steady: string[], pauseMs = 120) {
  const random = seeded(`${seed} callers`)
  const busy = () => ({
    user: random.pick([...users, ...users, stranger, intruder]),
    route: random.pick(busyRoutes),
    tool: random.pick(tools),
  })
  function calm() {
    const route = random.pick(random.chance(1 / 3) ? sharedRoutes : steady)
    return { user: steadyUser, route, tool: sharedRoutes.includes(route) ? 'get_doc' : random.pick(tools) }
  }
  const callers =
    // Many slow callers rather than a few quick ones, so that a call that hangs holds up little.
    [...cluster.gateways, ...cluster.gateways, ...cluster.gateways].flatMap((gateway) =>
      [busy, busy, busy, calm].map((next) => ({
        pauseMs,
        run: () => call(cluster, gateway, { ...next(), toolset: random.chance(1 / 4) }),
      })),
    )
  const listers = [...cluster.gateways, ...cluster.gateways, ...cluster.gateways].map((gateway) => ({
    pauseMs,
    run: () => list(cluster, gateway, random.pick([...users, stranger])),
  }))
  return repeat([...callers, ...listers])
}

/** Two writers that race on the same objects through either replica, a third beside the steady user, and readers. */
export function startWriters(cluster: Cluster, seed: string) {
  const held = new Map()
  const step = (who: string, pauseMs: number, act) => {
    const random = seeded(`${seed} ${who}`)
    return { pauseMs, run: () => act(random.pick(cluster.clients), random.pick(busyRoutes), random) }
  }
  const change = (client, name, random) => write(cluster, client, nextChange(cluster, random, name, held), 2)
  const beside = (client, _, random) => {
    const someone = () => `user:${random.pick(users)}`
    return write(cluster, client, neighbourChange(cluster, random, `user:${steadyUser}`, someone), 2)
  }
  return repeat([
    step('writer 1', 500, change),
    step('writer 2', 700, change),
    step('neighbour', 800, beside),
    step('gateway token', 1000, (_, __, random) =>
      tryGatewayToken(cluster, random.pick(cluster.clientsWithGatewayToken)),
    ),
    step('reader', 150, (client, name) => readStatus(cluster, client, name)),
  ])
}
