import { startAuthorizationServer } from '../support/authorization-server.ts'
import { oauthRoute, serverEntry, startProtectedUpstream } from '../support/linked-accounts.ts'
import { openRawSession, toolCall } from '../support/mcp-client.ts'
import { write } from './clients.ts'
import type { Cluster } from './cluster.ts'
import { seeded } from './random.ts'
import { until } from './until.ts'
import { repeat } from './workload.ts'

export const accountsNamespace = 'accounts'
const routeKey = `${accountsNamespace}/notes`
const people = ['erin', 'frank']

/** An upstream that wants each person's own token. Tokens last a few seconds, so faults meet refreshes. */
export async function startAccountServers() {
  const server = Object.assign(await startAuthorizationServer(), { tokenSeconds: 8 })
  const upstream = await startProtectedUpstream(server)
  return {
    server,
    upstream,
    entry: serverEntry('notes', server, [accountsNamespace]),
    holdsToken: (text: string) => text.match(/[\w-]{43,}/g)?.some((word) => server.issued.includes(word)),
    stop: () => Promise.all([server.stop(), upstream.stop()]),
  }
}

export async function addAccountRoute(cluster: Cluster): Promise<void> {
  const subjects = people.map((person) => `user:${person}`)
  const manifests = oauthRoute(routeKey, cluster.accounts.upstream.url, 'notes', subjects)
  await until(
    async () => !(await write(cluster, cluster.clients[0], manifests, 30)) && 'the route is not enforced',
  )
}

async function link(cluster: Cluster, person: string, api: number): Promise<void> {
  const { links } = (await cluster.clientsOf(person))[api]
  const { authorizationUrl } = await links.begin(routeKey)
  await links.finish(await cluster.accounts.server.authorize(authorizationUrl, `account-of-${person}`))
}

/** Gives why the call failed, if it did. A broker that dies in a refresh loses the link, and the person links again. */
async function callAs(cluster: Cluster, person: string, replica: number): Promise<string | undefined> {
  const { record, gateways } = cluster
  const url = `${gateways[replica].url}/${routeKey}/mcp`
  const answer = await openRawSession(url, { token: await cluster.token(person) })
    .then(async ({ post }) => (await post(toolCall('whoami'))).text)
    .catch(String)
  const holder = /account-of-(\w+)/.exec(answer)?.[1]
  if (holder === person) return void record.ownAccountCalls++
  if (holder) record.leaks.push({ what: "a call used another person's account", where: person })
  const unlinked =
    answer.includes('account_not_linked') && (await link(cluster, person, replica).catch(String))
  return `a call of ${person} failed: ${unlinked || answer}`
}

export function startAccountCallers(cluster: Cluster, seed: string) {
  const random = seeded(`${seed} accounts`)
  return repeat(
    people.map((person) => ({ pauseMs: 400, run: () => callAs(cluster, person, random.pick([0, 1])) })),
  )
}

/** Resolves once each person's call through each proxy reaches their own account. */
export async function accountsWork(cluster: Cluster): Promise<void> {
  for (const person of people) {
    for (const replica of cluster.gateways.keys()) await until(() => callAs(cluster, person, replica))
  }
}
