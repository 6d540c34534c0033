import { newSecrets } from '@toolplane/cli/release/secrets'
import { createClient } from '@toolplane/client'
import { Teardown } from '@toolplane/dev-env/boot/teardown'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { render, withTargets } from '../support/chart.ts'
import { startNode } from '../support/chart-pods.ts'
import { eventually } from '../support/eventually.ts'
import { startIssuer } from '../support/issuer.ts'
import { grant, manifest, route, team } from '../support/manifests.ts'
import { connectMcp, initialize, postMcp, toolNames } from '../support/mcp-client.ts'
import { query } from '../support/servers.ts'
import { agentgatewayBin } from '../support/shared.ts'
import { startUpstream } from '../support/upstream.ts'

const teardown = new Teardown()
const secrets = newSecrets()
const readers = [
  team('readers', ['user:alice']),
  grant('read', 'docs', ['team:readers'], { tools: ['get_*'] }),
]
const block = manifest('Block', 'mallory', { subjects: ['user:mallory'] })
let issuer: Awaited<ReturnType<typeof startIssuer>>
let upstream: Awaited<ReturnType<typeof startUpstream>>
let node: Awaited<ReturnType<typeof startNode>>
let api: ReturnType<typeof createClient>

const release = (
  manifests: object[],
  ids = ['docs'],
  auth = { issuer: issuer.url, jwksUrl: issuer.jwksUrl },
) =>
  render({
    auth,
    admins: ['user:root'],
    manifests,
    gateway: { policy: { allowedUpstreams: ['127.0.0.1'], trustedUpstreams: [] } },
    ...withTargets(
      ids.map((id) => ({
        id,
        host: '127.0.0.1',
        port: Number(new URL(upstream.url).port),
        toolFilter: { deny: ['*_secret'] },
      })),
    ),
  })

const at = (id: string) => `${node.url('agentgateway', 4000)}/mcp/${id}`
const as = async (subject?: string) => ({ token: subject && (await issuer.token(subject)) })
const statusFor = async (id: string, subject?: string) =>
  (await postMcp(at(id), initialize, await as(subject))).status

async function useTools(id: string, subject?: string) {
  const client = await connectMcp(at(id), await as(subject))
  teardown.add(() => client.close())
  expect(await client.callTool({ name: 'get_doc' })).toMatchObject({ content: [{ text: 'called get_doc' }] })
  return toolNames(client)
}

async function upgrade(next) {
  await node.start('release-applier', await next)
  await node.ready('release-applier')
}

beforeAll(async () => {
  issuer = teardown.keep(await startIssuer())
  upstream = teardown.keep(await startUpstream())
  node = await startNode(teardown, await release([...readers, block]), secrets)
  await node.startAll()
  api = createClient({
    url: node.url('route-service', 8080),
    token: await issuer.token('root', { api: true }),
  })
}, 300_000)
afterAll(teardown.stop)

test('a first install serves its targets to those whom its manifests name', async () => {
  expect(await eventually(() => useTools('docs', 'alice'))).toEqual(['get_doc'])
  expect([await statusFor('docs', 'bob'), await statusFor('docs')]).toEqual([403, 401])
  await eventually(async () =>
    expect(await api.get('ToolRoute', 'docs')).toMatchObject({
      metadata: { manager: 'helm' },
      status: { serverId: 'docs', url: `${node.url('agentgateway', 4000)}/default/docs/mcp` },
    }),
  )
})

test("the bridge's NATS user is enough for its lease, its health and its decisions", async () => {
  await eventually(async () =>
    expect(await (await fetch(`${node.url('authz-bridge', 9090)}/metrics`)).text()).toMatch(
      /^toolplane_\w*lease\w* 1$/m,
    ),
  )
  await eventually(async () => expect(JSON.stringify(await api.health())).toContain('answers bridge'))
  await eventually(async () => expect(JSON.stringify(await api.decisions())).toContain('user:bob'))
})

test("the release's Toolset is Ready, and serves its targets at /mcp", async () => {
  const url = `${node.url('agentgateway', 4000)}/mcp`
  await eventually(async () => {
    const { status } = await api.get('Toolset', 'rel-agentgateway', { namespace: 'tool-gateway' })
    expect(status).toMatchObject({ url, routes: ['default/docs'] })
    expect(status.conditions.at(-1).reason).toBe('Serving')
  })
  const alice = await connectMcp(url, await as('alice'))
  teardown.add(() => alice.close())
  await eventually(async () => expect(await toolNames(alice)).toEqual(['docs__get_doc']))
  expect(await alice.callTool({ name: 'docs__get_doc' })).toMatchObject({
    content: [{ text: 'called get_doc' }],
  })
})

test('the prober fills the catalog, and the route service does not stand in for it', async () => {
  await eventually(async () => expect(await api.refreshTools('docs')).toMatchObject({ listed: true }))
  await node.stop('catalog-prober')
  expect(await api.refreshTools('docs')).toMatchObject({ reason: 'ProberUnavailable' })
  await node.start('catalog-prober')
})

test('Postgres and OpenFGA ask for credentials', async () => {
  const database = (user, password, name) =>
    query(`postgres://${user}:${password}@${node.address('postgres', 5432)}/${name}`, 'select 1')
  await expect(database('openfga', secrets.POSTGRES_OPENFGA_PASSWORD, 'toolplane')).rejects.toThrow(
    /permission denied/,
  )
  await expect(database('toolplane', 'guess', 'toolplane')).rejects.toThrow(/password/)
  expect((await fetch(`${node.url('openfga', 8080)}/stores`)).status).toBe(401)
})

test("a route added later is served with no restart, and shows in the agent's /config", async () => {
  await api.apply([route('later', upstream.url), grant('later', 'later', ['user:bob'])], { wait: 'enforced' })
  expect(await eventually(() => useTools('later', 'bob'))).toContain('delete_doc')
  await eventually(async () =>
    expect(await (await fetch(`${node.url('agentgateway', 15000)}/config`)).text()).toContain('/mcp/later'),
  )
})

test("an upgrade deletes what it no longer holds, but not a Block or another manager's objects", async () => {
  await upgrade(release([], ['wiki']))
  const names = async (kind) => (await api.list(kind)).items.map(({ metadata }) => metadata.name)
  expect(await names('ToolRoute')).toEqual(['later', 'wiki'])
  expect([await names('ToolGrant'), await names('Team'), await names('Block')]).toEqual([
    ['later'],
    [],
    ['mallory'],
  ])
  await eventually(async () => expect(await statusFor('docs', 'alice')).toBe(404))
})

test('a release that is refused changes nothing, and its pod says why', async () => {
  await node.start('release-applier', await release([grant('later', 'wiki', ['user:alice'])], []))
  await eventually(async () =>
    expect(await (await fetch(`${node.url('release-applier', 9090)}/readyz`)).text()).toContain(
      'managed by api',
    ),
  )
  expect((await api.get('ToolRoute', 'wiki')).metadata.manager).toBe('helm')
})

test('the ConfigMap serves by itself, and refuses when it is stale or the bridge is gone', async () => {
  // Only the real proxy fetches keys itself.
  const [auth, caller] = agentgatewayBin ? [undefined, 'alice'] : [{ mode: 'none' }, undefined]
  const alone = await release(readers, ['docs'], auth)
  await node.start('agentgateway', alone, ({ name }) => name !== 'gateway-agent')
  await eventually(async () => expect(await statusFor('docs', caller)).toBe(403))
  await upgrade(alone)
  expect(await eventually(() => useTools('docs', caller))).toEqual(
    caller ? ['get_doc'] : ['delete_doc', 'get_doc', 'list_docs'],
  )
  expect(await statusFor('docs')).toBe(caller ? 401 : 200)
  await node.stop('authz-bridge')
  expect(await statusFor('docs', caller)).toBe(403)
})
