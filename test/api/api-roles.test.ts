import { randomUUID } from 'node:crypto'
import { createClient } from '@toolplane/client'
import { kindNames, kinds } from '@toolplane/model'
import { routeService } from '@toolplane/route-service'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route, team } from '../support/manifests.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

const roles = ['viewer', 'editor', 'admin']
const role = (key, name, subjects) =>
  manifest(key.includes('/') ? 'RoleGrant' : 'ClusterRoleGrant', key, { role: name, subjects })
const refusal = (status) => ({ problem: { status } })

let stack
let upstream
let samples
let mixed
let hidden
let withinA
const decisions = {}
beforeAll(async () => {
  stack = await startStack()
  upstream = stack.keep(await startUpstream())
  const subjects = ['user:someone']
  samples = [
    route('a/x', upstream.url),
    manifest('ToolServer', 'a/x', { image: 'x' }),
    manifest('ToolGateway', 'a/x', { guardrails: [{ name: 'never-served' }] }),
    manifest('RoutePolicy', 'a/x'),
    manifest('GatewayPolicy', 'a/x'),
    manifest('Toolset', 'a/x-set', { routes: ['*'] }),
    grant('a/x', 'x', subjects),
    manifest('RequestPolicy', 'a/x', {
      route: 'x',
      tools: ['*'],
      requesters: subjects,
      approvers: subjects,
      maxDuration: '1h',
    }),
    manifest('AgentGrant', 'x', { agent: 'x', subjects }),
    team('x', subjects),
    manifest('Block', 'x', { subjects: ['user:blocked'] }),
    role('a/x', 'viewer', subjects),
    role('x', 'viewer', subjects),
  ]
  // Everything about the other tenant has "hush" in it.
  const other = [route('hush/hush', upstream.url), grant('hush/hush', 'hush', ['user:hush', ...subjects])]
  const holders = [
    ...roles.flatMap((name) => [
      role(`a/${name}`, name, [`user:a-${name}`]),
      role(name, name, [`user:all-${name}`]),
    ]),
    role('b/admin', 'admin', ['user:b-admin']),
    role('hush/editor', 'editor', ['user:hush']),
    role('blocked', 'admin', ['user:blocked']),
  ]
  mixed = await stack.client.apply([...samples, ...other, ...holders], { reason: 'hush', wait: 'enforced' })
  withinA = await stack.client.apply(grant('a/passing', 'x', ['user:passing']))
  hidden = await (await stack.clientAs('hush')).apply(grant('hush/more', 'hush', subjects), {
    reason: 'hush',
  })
  for (const key of ['a/x', 'hush/hush']) {
    await stack.post(key, 'nobody', { jsonrpc: '2.0', id: 1, method: 'ping' })
    decisions[key] = await eventually(async () => (await stack.client.decisions({ route: key })).items[0].id)
  }
})
afterAll(() => stack?.stop())

const inA = '/v1/namespaces/a'
const read = (path, needs = 'a-viewer') => ({ needs, method: 'GET', path })
const send = (method, path, needs, body?) => ({ needs, method, path, body })
const exported = (name, path, query, needs?) => ({
  [`list${name}`]: read(`${path}?${query}`, needs),
  [`export${name}`]: read(`${path}/export?format=csv&${query}`, needs),
})

function objectRows(kind) {
  const { plural, namespaced } = kinds[kind]
  const list = `${namespaced ? inA : '/v1'}/${plural}`
  const reader = namespaced ? 'a-viewer' : 'all-viewer'
  const tenants = {
    ToolRoute: 'a-editor',
    ToolServer: 'a-editor',
    RoutePolicy: 'a-editor',
    Toolset: 'a-editor',
    ToolGrant: 'a-editor',
    RequestPolicy: 'a-editor',
    RoleGrant: 'a-admin',
  }
  const writer = tenants[kind] ?? 'all-admin'
  const sample = samples.find((other) => other.kind === kind)
  const one = `${list}/${sample.metadata.name}`
  const changed = () => ({ ...sample, metadata: { labels: { run: randomUUID() } } })
  return {
    [`list${kind}`]: read(list, reader),
    ...(namespaced && { [`list${kind}Everywhere`]: read(`/v1/${plural}`, 'any role') }),
    [`get${kind}`]: read(one, reader),
    [`put${kind}`]: send('PUT', one, writer, changed),
    [`delete${kind}`]: send('DELETE', `${one}?dryRun=true`, writer),
  }
}

/** For each operation, the least role that may use it. `absent`: other tenants are told that it does not exist. */
const table = () => ({
  ...Object.assign({}, ...kindNames.map(objectRows)),
  apply: send('POST', '/v1/apply', 'a-editor', () => grant('a/y', 'x', [`user:${randomUUID()}`])),
  rollback: send('POST', '/v1/rollback?dryRun=true', 'a-editor', () => ({ toRevision: 1, route: 'a/x' })),
  undo: { ...send('POST', `/v1/revisions/${withinA.revision}/undo?dryRun=true`, 'a-editor'), absent: true },
  exportState: read('/v1/export', 'any role'),
  listRevisions: read('/v1/revisions', 'any role'),
  getRevision: read(`/v1/revisions/${mixed.revision}`, 'any role'),
  ...exported('History', '/v1/history', '', 'any role'),
  ...exported('WhoCan', '/v1/access/who-can', 'route=a/x'),
  ...exported('WhatCan', '/v1/access/what-can', 'subject=user:someone', 'any role'),
  ...exported('AccessReport', '/v1/access/report', 'from=2020-01-01T00:00:00Z', 'any role'),
  listAccessSources: read('/v1/access/sources?route=a/x&subject=user:someone'),
  getAccessGrid: read('/v1/access/grid?route=a/x'),
  explain: read('/v1/access/explain?route=a/x&subject=user:someone'),
  explainDecision: { ...read(`/v1/access/explain/${decisions['a/x']}`), absent: true },
  explainListed: { ...read('/v1/access/explain-listed?name=a_x__get&subject=user:someone'), absent: true },
  getDefaultToolset: read('/v1/me/toolset', 'anyone'),
  listOwnTools: read('/v1/me/tools', 'anyone'),
  listOwnAccess: read('/v1/me/access', 'anyone'),
  listOwnRequestPolicies: read('/v1/me/request-policies', 'anyone'),
  listOwnAgents: read('/v1/me/agents', 'anyone'),
  listOwnDecisions: read('/v1/me/decisions', 'anyone'),
  explainOwn: read('/v1/me/explain?route=a/x', 'anyone'),
  explainOwnDecision: read(`/v1/me/explain/${decisions['a/x']}`, 'its parties'),
  getOwnRoute: read('/v1/me/routes/a/x', 'its parties'),
  offboard: send('POST', '/v1/offboard?dryRun=true', 'all-admin', () => ({ subject: 'user:someone' })),
  listRequests: read('/v1/requests', 'anyone'),
  // No role helps with these.
  askForAccess: send('POST', '/v1/requests', 'no one', () => ({
    route: 'a/x',
    tools: ['x'],
    duration: '1h',
    reason: 'x',
  })),
  getRequest: read(`/v1/requests/${randomUUID()}`, 'its parties'),
  ...Object.fromEntries(
    ['approve', 'deny', 'cancel'].map((verb) => [
      `${verb}Request`,
      send('POST', `/v1/requests/${randomUUID()}/${verb}`, 'its parties'),
    ]),
  ),
  listOwnLinks: read('/v1/me/links', 'anyone'),
  getOwnLink: read('/v1/me/links/a/x', 'its parties'),
  beginLink: send('POST', '/v1/me/links/a/x', 'its parties'),
  finishLink: send('POST', '/v1/me/links', 'anyone', () => ({ callbackUrl: 'https://console.example.com/' })),
  removeOwnLink: send('DELETE', '/v1/me/links/a/x', 'anyone'),
  removeLinks: send('DELETE', '/v1/links?subject=user:someone', 'all-admin'),
  whoAmI: read('/v1/whoami', 'anyone'),
  createLocalContext: send('POST', '/v1/agent-context', 'anyone'),
  ...exported('Decisions', '/v1/decisions', '', 'any role'),
  getDecision: { ...read(`/v1/decisions/${decisions['a/x']}`), absent: true },
  countDecisions: read('/v1/decisions/counts', 'any role'),
  listUnusedAccess: read('/v1/access/unused?namespace=a'),
  followChanges: read('/v1/events?namespace=a'),
  followDecisions: read('/v1/decisions/stream?namespace=a'),
  listRouteTools: read(`${inA}/toolroutes/x/tools`),
  diffRouteTools: read(`${inA}/toolroutes/x/tools/diff`),
  approveRouteTools: send('POST', `${inA}/toolroutes/x/tools/approve`, 'a-editor', () => ({
    digests: ['0'.repeat(64)],
  })),
  refreshRouteTools: send('POST', `${inA}/toolroutes/x/tools/refresh`, 'a-editor'),
  listReplicas: read('/v1/replicas', 'all-viewer'),
  discover: read('/v1/discovery', 'all-admin'),
  syncDiscovered: send('POST', '/v1/discovery/sync', 'all-admin', () => ({})),
  checkHealth: read('/v1/health', 'any role'),
  readToken: send('POST', '/v1/tokens/read', 'a-viewer', () => ({ claims: {}, route: 'a/docs' })),
})

const undocumented = {
  cluster: read('/v1/cluster', 'no one'),
  clusterBatch: send('POST', '/v1/cluster', 'no one', () => ({})),
}

function may(who, needs) {
  if (who === 'blocked' || needs === 'no one') return false
  if (needs === 'anyone') return true
  if (needs === 'any role') return who !== 'stranger'
  const [[where, held], [scope, needed]] = [who.split('-'), needs.split('-')]
  return [scope, 'all'].includes(where) && roles.indexOf(held) >= roles.indexOf(needed)
}

async function answerTo(token, { method, path, body }) {
  const response = await fetch(stack.endpoints.api + path, {
    method,
    headers: { authorization: `Bearer ${token}`, ...(body && { 'content-type': 'application/json' }) },
    body: body && JSON.stringify(body()),
  })
  const endless = response.headers.get('content-type')?.includes('event-stream')
  return { status: response.status, text: (await (endless ? response.body.cancel() : response.text())) ?? '' }
}

test('every operation in the OpenAPI document has a row', async () => {
  const { paths } = await (await fetch(`${stack.endpoints.api}/openapi.json`)).json()
  const operations = Object.values(paths).flatMap((path) => Object.values(path).map((one) => one.operationId))
  expect(Object.keys(table()).sort()).toEqual(operations.sort())
})

test.each(['stranger', 'blocked', 'b-admin', ...roles.flatMap((name) => [`a-${name}`, `all-${name}`])])(
  '%s may use exactly the endpoints of its role, and learns nothing of other namespaces',
  async (who) => {
    const token = await stack.token(who, { api: true })
    for (const [operation, row] of Object.entries({ ...table(), ...undocumented })) {
      const { status, text } = await answerTo(token, row)
      const about = `${operation}: ${status} ${text.slice(0, 200)}`
      const isOtherTenant = may(who, 'any role') && !may(who, 'a-viewer')
      // 409 and 422 are answers about the state, which come only after the rights.
      if (row.needs === 'its parties') expect.soft(status, about).toBe(who === 'blocked' ? 403 : 404)
      else if (may(who, row.needs)) expect.soft([200, 409, 422], about).toContain(status)
      else expect.soft(status, about).toBe(row.absent && isOtherTenant ? 404 : 403)
      if (!who.startsWith('all-')) expect.soft(text, about).not.toContain('hush')
    }
  },
)

test('what exists in another namespace is refused just as what does not', async () => {
  const token = await stack.token('a-admin', { api: true })
  const asks = (name) => [
    read(`/v1/namespaces/hush/toolroutes/${name}`),
    read(`/v1/namespaces/hush/toolroutes/${name}?asOf=${mixed.revision}`),
    read(`/v1/history?route=hush/${name}`),
    read(`/v1/access/who-can?route=hush/${name}`),
    send('DELETE', `/v1/namespaces/hush/toolroutes/${name}`, ''),
    send('POST', '/v1/apply', '', () => ({
      delete: { kind: 'ToolRoute', namespace: 'hush', name, revision: 1 },
    })),
    send('POST', '/v1/rollback', '', () => ({ toRevision: 1, route: `hush/${name}` })),
  ]
  const answers = (name) => Promise.all(asks(name).map((ask) => answerTo(token, ask)))
  const missing = await answers('absent')
  expect(missing.map(({ status }) => status)).toEqual(missing.map(() => 403))
  expect(await answers('hush')).toEqual(JSON.parse(JSON.stringify(missing).replaceAll('absent', 'hush')))

  const tenant = await stack.clientAs('a-admin')
  await expect(tenant.revision(hidden.revision)).rejects.toMatchObject(refusal(404))
  await expect(tenant.explainDecision(decisions['hush/hush'])).rejects.toMatchObject(refusal(404))
  expect((await tenant.history({ actor: 'user:hush' })).items).toEqual([])
  expect((await tenant.list('ToolRoute', { asOf: mixed.revision })).items).toHaveLength(1)
  expect((await (await stack.clientAs('hush')).revision(hidden.revision)).reason).toBe('hush')
})

test("a server id outside the tenant's namespace takes a cluster admin, and may then be kept", async () => {
  const tenant = await stack.clientAs('a-admin')
  const policy = (serverId, more = {}) => manifest('RoutePolicy', 'a/ids', { serverId, ...more })
  await tenant.apply(policy('a.mine'))
  for (const id of ['hush.hush', 'plain', 'ab.x'])
    await expect(tenant.apply(policy(id))).rejects.toMatchObject(refusal(403))
  await stack.client.apply(policy('plain'))
  await tenant.apply(policy('plain', { pinTools: true }))

  await stack.client.apply(role('mcp/editor', 'editor', ['user:squatter']))
  const squatter = await stack.clientAs('squatter')
  await expect(squatter.apply(route('mcp/a.later', upstream.url))).rejects.toMatchObject(refusal(403))
})

test("publishing another namespace's server takes editor there, however it is named", async () => {
  const url = 'http://db.b.svc.cluster.local:8080/mcp'
  // With no gateway these routes are never served, so nothing connects to that name.
  const to = (name, upstream) =>
    manifest('ToolRoute', `a/${name}`, { upstream, toolGatewayRef: { name: 'none' } })
  const server = (name) => ({ ...manifest('ToolServer', `a/${name}`, { image: 'x' }), status: { url } })
  await stack.client.apply(server('points-to-b'))
  const attempts = [
    to('by-ref', { toolServerRef: { namespace: 'b', name: 'db' } }),
    to('by-url', { external: { url } }),
    to('by-status', { toolServerRef: { name: 'points-to-b' } }),
    server('mine'),
    to('by-short-name', { external: { url: 'http://db.b/mcp' } }),
  ]
  const tenant = await stack.clientAs('a-admin')
  for (const attempt of attempts) await expect(tenant.apply(attempt)).rejects.toMatchObject(refusal(403))
  await stack.client.apply([role('a/both', 'editor', ['user:both']), role('b/both', 'editor', ['user:both'])])
  const both = await stack.clientAs('both')
  expect((await both.apply(attempts)).changes).toHaveLength(attempts.length)

  const inGateways = { upstream: { external: { url: 'http://db/mcp' } } }
  for (const anywhere of [
    manifest('ToolRoute', 'a/bare', inGateways),
    to('by-address', { external: { url: 'http://10.0.0.1/mcp' } }),
    to('by-pod', { external: { url: 'http://10-0-0-1.a.pod.cluster.local/mcp' } }),
  ]) {
    await expect(both.apply(anywhere, { dryRun: true })).rejects.toMatchObject(refusal(403))
    expect((await stack.client.apply(anywhere, { dryRun: true })).changes).toHaveLength(1)
  }
})

test('prune, rollback and taking over obey the rules of apply', async () => {
  const { revision } = await stack.client.apply([
    role('c/editor', 'editor', ['user:c']),
    grant('c/g', 'x', ['user:c']),
  ])
  await stack.client.apply(role('c/extra', 'viewer', ['user:d']))
  const editor = await stack.clientAs('c')
  const kept = grant('c/g', 'x', ['user:c'])
  for (const attempt of [
    () => editor.apply(kept, { prune: ['c'] }),
    () => editor.apply(kept, { prune: ['empty'] }),
    () => editor.apply(kept, { takeOver: true }),
    () => editor.rollback({ toRevision: revision, namespace: 'c' }),
    () => editor.rollback({ toRevision: revision }),
  ])
    await expect(attempt()).rejects.toMatchObject(refusal(403))
  const { items } = await editor.exportState({})
  expect((await editor.apply(items, { prune: ['c'] })).changes).toEqual([])
})

test("a plan leaves out another namespace's routes on the tenant's server", async () => {
  const server = { ...manifest('ToolServer', 'a/shared', { image: 'x' }), status: { url: upstream.url } }
  const user = manifest('ToolRoute', 'hush/user', {
    upstream: { toolServerRef: { namespace: 'a', name: 'shared' } },
  })
  await stack.client.apply([server, user, grant('hush/user', 'user', ['user:hush'])])
  const plan = (client) => client.delete('ToolServer', 'shared', { namespace: 'a', dryRun: true })
  expect(JSON.stringify(await plan(stack.client))).toContain('hush')
  expect(JSON.stringify(await plan(await stack.clientAs('a-admin')))).not.toContain('hush')
})

test("a status does not quote another namespace's server to a tenant", async () => {
  const upstream = { toolServerRef: { namespace: 'hush', name: 'gone' } }
  await stack.client.apply([
    manifest('ToolRoute', 'e/r', { upstream }),
    grant('e/r', 'r', ['user:e']),
    role('e/r', 'viewer', ['user:e']),
  ])
  for (const kind of ['ToolRoute', 'ToolGrant']) {
    const status = async (client) => JSON.stringify((await client.get(kind, 'r', { namespace: 'e' })).status)
    expect(await status(stack.client)).toContain('hush/gone does not exist')
    expect(await status(await stack.clientAs('e'))).not.toContain('hush')
  }
})

test('a role comes through a team or a group, and is gone at once on a replica that hears no events', async () => {
  const { running } = await stack.addService(routeService, {
    TOOLPLANE_API_ADDRESS: '127.0.0.1:0',
    NATS_URL: `nats://127.0.0.1:${new URL(upstream.url).port}`,
  })
  await eventually(() => !running.unready())
  const as = async (who, groups?) =>
    createClient({ url: running.url, token: await stack.token(who, { api: true, groups }) })
  const [member, grouped] = [await as('member'), await as('grouped', ['ops'])]
  await stack.client.apply([team('t', ['user:member']), role('d/r', 'editor', ['team:t', 'group:ops'])])
  for (const client of [member, grouped])
    expect((await client.whoAmI()).namespaces).toEqual([{ namespace: 'd', role: 'editor' }])
  await stack.client.apply(team('t', []))
  await expect(member.list('ToolRoute', { namespace: 'd' })).rejects.toMatchObject(refusal(403))
})

test('a Block does not lock out the administrators in the settings', async () => {
  await stack.client.apply(manifest('Block', 'admin', { subjects: [(await stack.client.whoAmI()).subject] }))
  expect((await stack.client.delete('Block', 'admin')).changes).toHaveLength(1)
})
