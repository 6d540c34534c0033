import { changeStream } from '@toolplane/events'
import { xor } from 'es-toolkit'
import { query } from '../support/servers.ts'
import { accountsNamespace } from './accounts.ts'
import { call, isReady, list, write } from './clients.ts'
import type { Cluster } from './cluster.ts'
import { type History, readHistory } from './history.ts'
import { findStore } from './store.ts'
import { until } from './until.ts'
import { tools } from './upstream.ts'
import { busyRoutes, intruder, newRoute, steadyUser, users } from './workload.ts'

export async function unready(cluster: Cluster): Promise<string | undefined> {
  const cause = (await Promise.all(cluster.replicas.map((replica) => replica.unready()))).find(Boolean)
  if (cause) return cause
  for (const bridge of cluster.replicasOf('authz-bridge')) {
    if (!(await bridge.metric('toolplane_bridge_leased'))) return `${bridge.name} has no lease`
  }
  for (const server of cluster.replicasOf('toolset-server')) {
    if (!(await server.metric('toolplane_toolset_leased'))) return `${server.name} has no lease`
  }
  if (!cluster.toolsetBalancer.full()) return 'the balancer lacks a toolset-server'
  return cluster.balancer.full() ? undefined : 'the balancer lacks a bridge'
}

/** Who may connect to each route, who is in the team and who is blocked. Calls try the rest. */
async function wrongTuples(cluster: Cluster, { routes, head, specAt, grantsAt }: History) {
  const wanted = [
    ...routes.flatMap((route) =>
      grantsAt(route, head, Date.now()).flatMap(({ subjects, tools }) =>
        subjects.map((subject) => `${subject} ${tools ? 'tool_caller' : 'caller'} mcp:${route}`),
      ),
    ),
    ...(specAt('Team', 'crew', head)?.members ?? []).map((user) => `${user} member team:crew`),
    ...(specAt('Block', 'barred', head)?.subjects ?? []).map((user) => `${user} blocked platform:toolplane`),
  ]
  const found = (await (await findStore(cluster)).tuples())
    .filter(({ relation, object }) => relation !== 'served_as' && !object.startsWith('tool:'))
    .filter(({ object }) => !object.startsWith(`mcp:${accountsNamespace}.`))
    .map(({ user, relation, object }) => `${user.replace('#member', '')} ${relation} ${object}`)
  return xor(wanted, found).map((tuple) => `tuple ${tuple} is wrong`)[0]
}

async function wrongCalls(cluster: Cluster, history: History) {
  const questions = [
    ...busyRoutes.flatMap((route) =>
      [...users, intruder].map((user) => ({ user, route, tool: 'get_secret' })),
    ),
    ...[false, true].map((toolset) => ({ user: steadyUser, route: 'steady-0', tool: 'get_doc', toolset })),
  ]
  const calls = await Promise.all(
    cluster.gateways.flatMap((gateway) => questions.map((question) => call(cluster, gateway, question))),
  )
  const wrong = calls.find((made) => history.verdict(made, history.head, made.start) !== made.reached?.path)
  return wrong && `a call went wrong: ${JSON.stringify(wrong)}`
}

async function wrongLists(cluster: Cluster, { routes, head, verdict }: History) {
  const lists = await Promise.all(
    cluster.gateways.flatMap((gateway) => [...users, steadyUser].map((user) => list(cluster, gateway, user))),
  )
  const named = ({ route, tool }) => `${route} ${tool}`
  const all = routes.flatMap((route) => tools.map((tool) => ({ route, tool })))
  const wrong = lists.find(({ user, start, listed }) => {
    const wanted = all.filter((one) => verdict({ user, ...one }, head, start))
    return !listed || xor(wanted.map(named), listed.map(named)).length > 0
  })
  return wrong && `a list went wrong: ${JSON.stringify(wrong)}`
}

async function unreadyRoute({ clients }: Cluster) {
  for (const client of clients) {
    const { items } = await client.list('ToolRoute', {
      namespace: 'default',
      limit: 500,
      signal: AbortSignal.timeout(5000),
    })
    const route = items.find((item) => !isReady(item))
    if (route) return `route ${route.metadata.name} is not Ready: ${JSON.stringify(route.status.conditions)}`
  }
}

/**
 * Resolves when everything works again: a new change is enforced, and tuples, calls, lists and status are what
 * history says. Gives when that was seen, and when the change events and the decision log had caught up too.
 */
export async function converge(cluster: Cluster): Promise<{ servingAt: number; streamsAt: number }> {
  const since = new Date()
  let last: unknown
  const step = (obstacle: () => Promise<unknown>) =>
    until(async () => {
      const cause = await obstacle().catch(String)
      if (cause && cause !== last) cluster.log('waiting', String(cause))
      last = cause
      return cause
    })
  const enforce = (client, index) =>
    step(
      async () =>
        !(await write(cluster, client, [newRoute(cluster, `marker-${index}`)], 30)) &&
        'a change is not enforced',
    )

  await step(() => unready(cluster))
  await Promise.all(cluster.clients.map(enforce))
  let history: History
  await step(async () => {
    history = await readHistory(cluster.postgres.url)
    const causes = await Promise.all([
      wrongTuples(cluster, history),
      wrongCalls(cluster, history),
      wrongLists(cluster, history),
      unreadyRoute(cluster),
      unready(cluster),
    ])
    return causes.find(Boolean)
  })
  const servingAt = Date.now()
  for (const erasure of cluster.record.erasures) erasure.until ??= servingAt

  await step(async () => {
    const { streams } = await cluster.bus.manager()
    const event = await streams.getMessage(changeStream.name, { last_by_subj: changeStream.subjects[0] })
    if (!(event?.json().data.revision >= history.head)) return 'the change stream is behind'
    const logged = await query(
      cluster.postgres.url,
      'select from decisions where to_timestamp(day * 86400.0 + ms / 1000.0) > $1 limit 1',
      [since],
    )
    return logged.length === 0 && 'no new decision is stored'
  })
  return { servingAt, streamsAt: Date.now() }
}
