import { text } from 'node:stream/consumers'
import { createClient } from '@toolplane/client'
import { signServiceToken } from '@toolplane/service-kit'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route, team } from '../support/manifests.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

const secret = 's'.repeat(32)
let stack
let client
let cluster
let upstream
beforeAll(async () => {
  stack = await startStack({ environment: { TOOLPLANE_SERVICE_SECRET: secret } })
  client = stack.client
  cluster = createClient({
    url: stack.endpoints.api,
    token: () => signServiceToken(secret, 'operator', 'kubernetes'),
  })
  upstream = stack.keep(await startUpstream())
})
afterAll(() => stack?.stop())

async function catalogued(key, ...more) {
  await stack.apply(route(key, upstream.url), ...more)
  await eventually(async () => !!(await stack.get('ToolRoute', key)).status.tools)
  return (await client.revisions({ limit: 1 })).items[0].revision
}
const said = (items) =>
  items.map(({ subject, agent, tool }) => [subject, agent, tool].filter(Boolean).join(' '))
const changed = ({ changes }) => changes.map(({ action, kind, name }) => `${action} ${kind} ${name}`).sort()
const codes = (notes) => notes.map(({ code }) => code).sort()
const conflict = { problem: { status: 409 } }

test('a plan names who gains and loses what, warns of likely mistakes, and stores nothing', async () => {
  const revision = await catalogued(
    'plan/docs',
    team('plan', ['user:alice']),
    grant('plan/team', 'docs', ['team:plan', 'agent:bot'], { tools: ['get_*'] }),
  )
  const change = [
    team('plan', ['user:alice', 'user:bob']),
    route('plan/docs', upstream.url, { toolFilter: { deny: ['get_secret', 'typo_*'] } }),
    manifest('AgentGrant', 'plan', { agent: 'bot', subjects: ['user:alice', 'team:missing'] }),
  ]
  const plan = await client.apply(change, { dryRun: true })
  expect(said(plan.access.gained)).toEqual(['user:bob get_doc', 'user:alice bot get_doc'])
  expect(said(plan.access.lost)).toEqual(['agent:bot get_secret', 'user:alice get_secret'])
  expect(codes(plan.warnings)).toEqual([
    'unknown-team',
    'unlisted-gain',
    'unmatched-entry',
    'unrecognised-agent',
    'unseen-subject',
  ])
  expect(plan.changes[0].diff).toEqual([{ field: 'spec.members', added: ['user:bob'], removed: [] }])
  expect((await client.revisions({ limit: 1 })).items[0].revision).toBe(revision)
  expect((await client.apply(change)).access).toEqual(plan.access)
})

test('where the tools are unknown, entries stand in for them, and a long list says that it is cut', async () => {
  const fresh = (subjects, tools) => [
    route('new/docs', upstream.url),
    grant('new/g', 'docs', subjects, { tools }),
  ]
  const plan = await client.apply(fresh(['user:*'], ['get_*']), { dryRun: true })
  expect(plan.access).toEqual({ gained: [{ subject: 'user:*', route: 'new/docs', tool: 'get_*' }], lost: [] })
  expect(codes(plan.warnings)).toEqual(['every-user', 'unknown-catalog'])
  const many = Array.from({ length: 600 }, (_, index) => `user:${index}`)
  const { access } = await client.apply(fresh(many, ['a', 'b']), { dryRun: true })
  expect([access.gained.length, access.truncated]).toEqual([1000, true])
})

test("an apply tied to a plan is refused after a change that bears on it, but not after another tenant's", async () => {
  const mine = (user) => grant('tied/g', 'docs', [user])
  const planned = async () => ({ plannedAt: (await client.apply(mine('user:x'), { dryRun: true })).revision })
  for (const meanwhile of [mine('user:colleague'), team('tied', [])]) {
    const tie = await planned()
    await client.apply(meanwhile)
    await expect(client.apply(mine('user:x'), tie)).rejects.toMatchObject(conflict)
  }
  const tie = await planned()
  await client.apply(grant('elsewhere/g', 'docs', ['user:x']))
  expect(changed(await client.apply(mine('user:x'), tie))).toEqual(['update ToolGrant g'])
})

test('of two people who edit or delete what they read, the second is refused', async () => {
  await client.apply(grant('race/g', 'docs', ['user:a']))
  const read = await stack.get('ToolGrant', 'race/g')
  const edit = (user) => client.apply({ ...read, spec: { ...read.spec, subjects: [user] } })
  const outcomes = await Promise.allSettled([edit('user:b'), edit('user:c')])
  expect(outcomes.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected'])
  const stale = {
    delete: { kind: 'ToolGrant', namespace: 'race', name: 'g', revision: read.metadata.revision },
  }
  await expect(client.apply([team('race', []), stale])).rejects.toMatchObject(conflict)
  await expect(client.get('Team', 'race')).rejects.toMatchObject({ problem: { status: 404 } })
})

test("prune deletes only this manager's objects, in the named namespaces", async () => {
  const kept = grant('prune/kept', 'docs', ['user:a'])
  await client.apply([
    route('prune/docs', upstream.url),
    kept,
    grant('prune/old', 'x', ['user:a']),
    grant('spared/g', 'x', ['user:a']),
  ])
  await cluster.apply(grant('prune/theirs', 'docs', ['user:a']))
  const foreign = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'x' } }
  await expect(client.apply(foreign, { prune: ['prune'] })).rejects.toMatchObject({
    problem: { status: 422 },
  })
  expect(changed(await client.apply(kept, { prune: ['prune'] }))).toEqual([
    'delete ToolGrant old',
    'delete ToolRoute docs',
  ])
})

test("a rollback revives no expired grant, leaves Blocks and others' objects alone, and says so", async () => {
  const expiresAt = new Date(Date.now() + 1500).toISOString()
  await cluster.apply(grant('back/theirs', 'docs', ['user:a']))
  const toRevision = await catalogued(
    'back/docs',
    grant('back/g', 'docs', ['user:a']),
    grant('back/brief', 'docs', ['user:b'], { expiresAt }),
  )
  await stack.delete('ToolRoute', 'back/docs')
  await cluster.apply(grant('back/theirs', 'docs', ['user:c']))
  await client.apply([
    manifest('Block', 'back', { subjects: ['user:m'] }),
    grant('back/other', 'x', ['user:a']),
  ])
  await eventually(() => Date.now() > Date.parse(expiresAt))

  const restored = ['create ToolGrant g', 'create ToolRoute docs']
  expect(changed(await client.rollback({ toRevision, route: 'back/docs' }, { dryRun: true }))).toEqual(
    restored,
  )
  const result = await client.rollback({ toRevision })
  expect(changed(result)).toEqual([...restored, 'delete ToolGrant other'])
  expect(result.warnings.flatMap(({ code, message }) => (code === 'left-alone' ? message : []))).toEqual([
    expect.stringMatching(/back\/brief.*expired/),
    expect.stringMatching(/back\/theirs.*kubernetes/),
    expect.stringMatching(/^Block back/),
  ])
})

test('history shows a deleted route with its grants, by field, and narrows by actor and time', async () => {
  await catalogued(
    'past/docs',
    grant('past/moved', 'docs', ['user:a']),
    grant('past/unrelated', 'x', ['user:a']),
  )
  const { revision } = await client.apply(grant('past/moved', 'x', ['user:a']), { reason: '=moved' })
  await cluster.apply(grant('past/theirs', 'x', ['user:a']))
  await client.apply(grant('past/moved', 'x', ['user:b']))
  await stack.delete('ToolRoute', 'past/docs')

  const { items } = await client.history({ route: 'past/docs' })
  expect(items.map(({ action, kind }) => `${action} ${kind}`)).toEqual([
    'delete ToolCatalog',
    'delete ToolRoute',
    'update ToolGrant',
    'create ToolCatalog',
    'create ToolGrant',
    'create ToolRoute',
  ])
  expect(items[2]).toMatchObject({
    revision,
    reason: '=moved',
    diff: [{ field: 'spec.route', before: 'docs', after: 'x' }],
  })
  const first = await client.history({ route: 'past/docs', limit: 1 })
  expect((await client.history({ route: 'past/docs', cursor: first.next })).items).toEqual(items.slice(1))
  const names = async (query) =>
    (await client.history({ namespace: 'past', ...query })).items.map(({ name }) => name)
  expect(await names({ actor: 'system:operator' })).toEqual(['theirs'])
  expect(await names({ since: items[2].time, until: items[2].time })).toEqual(['moved'])
  expect(await names({ kind: 'ToolGrant', name: 'moved' })).toHaveLength(3)
  expect(await names({ name: 'docs' })).toHaveLength(4)

  for (const asOf of [revision, items[2].time]) {
    expect((await client.get('ToolGrant', 'moved', { namespace: 'past', asOf })).spec.subjects).toEqual([
      'user:a',
    ])
    expect((await client.list('ToolRoute', { namespace: 'past', asOf })).items).toHaveLength(1)
  }
  await expect(client.list('ToolRoute', { asOf: 1e9 })).rejects.toMatchObject({ problem: { status: 404 } })
})

test('a report holds access however brief, with when it began and ended', async () => {
  await catalogued('period/docs')
  const timeOf = async (write) => (await client.revision((await write).revision)).time
  const give = (user, more = {}) =>
    timeOf(client.apply(grant('period/g', 'docs', [user], { tools: ['get_doc'], ...more })))
  const times = [
    await give('user:before'),
    await give('user:brief'),
    await give('user:other'),
    await give('user:brief'),
  ]
  const expiresAt = new Date(Date.now() + 2000).toISOString()
  times.push(await give('user:ending', { expiresAt }))
  // Until the expiry is recorded, its revision could land in the middle of a later test.
  await eventually(async () => {
    const { items } = await client.history({ namespace: 'period', actor: 'system:expiry' })
    return items.length > 0 || times[4] >= expiresAt
  })
  const { items } = await client.accessReport({ namespace: 'period', from: times[1] })
  expect(items.map(({ subject, from, until }) => [subject, from, until])).toEqual([
    ['user:brief', times[1], times[2]],
    ['user:brief', times[3], times[4]],
    ...(times[4] < expiresAt ? [['user:ending', times[4], expiresAt]] : []),
    ['user:other', times[2], times[3]],
  ])
  const asOf = [times[4], expiresAt].sort().at(-1)
  expect((await client.whoCan({ route: 'period/docs', asOf })).items).toEqual([])
})

test('the answer to a large apply, plan or undo is what a small one gives, for every object', async () => {
  const names = Array.from({ length: 1100 }, (_, index) => `g${index}`)
  const grants = (tools) => names.map((name) => grant(`many/${name}`, 'absent', ['user:a'], { tools }))
  const { revision, changes } = await client.apply(grants(['one']))
  expect(changes).toEqual(
    names.map((name) => ({ kind: 'ToolGrant', namespace: 'many', name, action: 'create' })),
  )

  const small = await client.apply(grants(['other']).slice(0, 1), { dryRun: true })
  const large = await client.apply(grants(['other']), { dryRun: true })
  expect(small.changes[0]).toMatchObject({ diff: [{ field: 'spec.tools' }], undoes: [{ revision }] })
  expect(large).toEqual({
    ...small,
    revision: expect.any(Number),
    changes: names.map((name) => ({ ...small.changes[0], name })),
  })
  expect(changed(await client.undo(revision))).toEqual(names.map((name) => `delete ToolGrant ${name}`).sort())
})

test('a report on a large team comes whole, in pages and as a stream', async () => {
  const members = Array.from({ length: 3000 }, (_, index) => `user:${index}`)
  await catalogued('large/docs')
  await stack.services.tupleSyncer.stop()
  await client.apply([team('large', members), grant('large/g', 'docs', ['team:large'])])
  const query = { namespace: 'large', to: new Date().toISOString() }
  await client.apply(
    ['Team', 'ToolGrant'].map((kind) => ({
      delete: { kind, namespace: 'large', name: kind === 'Team' ? 'large' : 'g' },
    })),
  )
  await stack.services.tupleSyncer.start()
  const rows = (await text(client.exportAccessReport(query)))
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
  expect([rows.length, new Set(said(rows)).size]).toEqual([12_000, 12_000])
  const first = await client.accessReport({ ...query, limit: 6 })
  expect((await client.accessReport({ ...query, limit: 6, cursor: first.next })).items).toEqual(
    rows.slice(6, 12),
  )
})

test("a grid marks each subject's tools, and what hides the rest", async () => {
  await catalogued(
    'grid/docs',
    team('grid', ['user:a', 'user:b']),
    grant('grid/g', 'docs', ['team:grid'], { tools: ['get_*'] }),
  )
  await client.apply(route('grid/docs', upstream.url, { toolFilter: { deny: ['*_secret'] } }))
  const { tools, items, next } = await client.accessGrid({ route: 'grid/docs', limit: 1 })
  expect(tools[2]).toEqual({ name: 'get_secret', state: 'filtered', entry: '*_secret' })
  expect(items).toEqual([{ subject: 'user:a', holders: ['team:grid'], blocked: false, allowed: [1] }])
  expect((await client.accessGrid({ route: 'grid/docs', cursor: next })).items).toMatchObject([
    { subject: 'user:b' },
  ])
})

test('the past knows an open gateway, a ToolServer and the loser of a clash', async () => {
  const open = { toolGatewayRef: { name: 'open' }, upstream: { toolServerRef: { name: 'server' } } }
  const { revision: asOf, access } = await client.apply([
    manifest('ToolGateway', 'open/open'),
    manifest('GatewayPolicy', 'open/open', { auth: { mode: 'none' } }),
    { ...manifest('ToolServer', 'open/server', { image: 'x' }), status: { url: upstream.url } },
    manifest('ToolRoute', 'open/first', open),
    manifest('ToolRoute', 'open/second', open),
    manifest('RoutePolicy', 'open/second', { serverId: 'open.first' }),
  ])
  const third = await client.apply(manifest('ToolRoute', 'open/third', open))
  for (const { gained } of [access, third.access]) expect(said(gained)).toEqual(['anonymous *', 'user:* *'])
  await client.rollback({ toRevision: asOf - 1, namespace: 'open' })
  const routes = async (query) =>
    (await client.whatCan({ subject: 'anonymous', ...query })).items.map(({ route }) => route)
  expect([await routes({ asOf }), await routes({})]).toEqual([['open/first'], []])
  expect((await client.explain({ subject: 'anonymous', route: 'open/second', asOf })).reason).toBe(
    'unknown_route',
  )
})

test('a refusal is explained by its id, and the grant that it suggests allows the call', async () => {
  await catalogued('why/docs', grant('why/g', 'docs', ['user:alice'], { tools: ['get_*'] }))
  const call = { jsonrpc: '2.0', id: 2, method: 'tools/call', params: { name: 'delete_doc' } }
  await stack.post('why/docs', 'alice', call)
  const id = await eventually(async () => (await client.decisions({ route: 'why/docs' })).items[0].id)
  const { reason, remedy } = await client.explainDecision(id)
  expect([reason, remedy.map(({ spec }) => spec.tools)]).toEqual(['no_tool_grant', [['delete_doc']]])
  await stack.apply(remedy)
  await (await stack.mcp('why/docs', 'alice')).callTool({ name: 'delete_doc' })
  expect((await client.explainDecision(id)).allowed).toBe(false)
})

test('explain reports when OpenFGA differs from what is declared', async () => {
  await catalogued('drift/docs')
  const ask = async () =>
    (await client.explain({ subject: 'user:a', route: 'drift/docs', tool: 'get_doc' })).openFga.status
  expect(await ask()).toBe('agrees')
  await stack.services.tupleSyncer.stop()
  await client.apply(grant('drift/g', 'docs', ['user:a']))
  const lagging = await ask()
  await stack.services.tupleSyncer.start()
  expect(lagging).toBe('disagrees')
})

test('explain gives the reason that the bridge would for a tool that awaits approval', async () => {
  await catalogued(
    'pins/docs',
    manifest('RoutePolicy', 'pins/docs', { pinTools: true }),
    grant('pins/g', 'docs', ['user:a']),
  )
  const { reason } = await client.explain({ subject: 'user:a', route: 'pins/docs', tool: 'added' })
  expect(reason).toBe('tool_not_approved')
})

test('a plan calls a group unseen only if the log could have seen it', async () => {
  const unseen = async (name) => {
    const { warnings } = await client.apply(grant(`groups/${name}`, 'docs', ['group:new']), { dryRun: true })
    return codes(warnings).includes('unseen-subject')
  }
  expect(await unseen('first')).toBe(false)
  await client.apply(grant('groups/first', 'docs', ['group:new']))
  expect(await unseen('second')).toBe(true)
})

test('a grant of a tool that the catalog lacks is in who-can, what-can and the report', async () => {
  await catalogued('hidden/docs', grant('hidden/g', 'docs', ['user:h'], { tools: ['get_doc', 'admin_*'] }))
  for (const { items } of [
    await client.whoCan({ route: 'hidden/docs' }),
    await client.whatCan({ subject: 'user:h' }),
    await client.accessReport({ namespace: 'hidden' }),
  ])
    expect(said(items).filter((row) => row.startsWith('user:h'))).toEqual([
      'user:h admin_*',
      'user:h get_doc',
    ])
})

test("one route's rollback opens no other route", async () => {
  const toRevision = await catalogued('moved/secret', grant('moved/g', 'secret', ['user:a']))
  await client.apply([route('moved/docs', upstream.url), grant('moved/g', 'docs', ['user:a'])])
  const result = await client.rollback({ toRevision, route: 'moved/docs' })
  expect(result.access.gained).toEqual([])
  expect(changed(result)).toEqual(['delete ToolGrant g', 'delete ToolRoute docs'])
})

test('an export applies with no change, here and on an empty installation', async () => {
  await cluster.apply(grant('export/theirs', 'docs', ['user:a']))
  // By name alone, the later gateway and the later claim would win.
  const claiming = (name) => [
    route(`export/${name}`, upstream.url),
    manifest('RoutePolicy', `export/${name}`, { serverId: 'export.id' }),
  ]
  await client.apply(claiming('winner'))
  await client.apply([...claiming('loser'), manifest('ToolGateway', 'tool-gateway/a-later')])
  const { items } = await client.exportState({})
  expect((await client.apply(items)).changes).toEqual([])
  const empty = stack.keep(await startStack())
  await empty.delete('ToolGateway', 'tool-gateway/default')
  await empty.client.apply(items)
  const served = async (route) => (await empty.client.explain({ subject: 'user:a', route })).steps[0].passed
  expect([await served('export/winner'), await served('export/loser')]).toEqual([true, false])
  expect((await empty.get('ToolRoute', 'export/winner')).status.gateway).toBe('tool-gateway/default')
  const unmanaged = items.map(({ metadata: { manager: _, ...metadata }, ...rest }) => ({ ...rest, metadata }))
  expect((await empty.client.exportState({})).items).toEqual(unmanaged)
  const theirs = items.find(({ kind, metadata }) => kind === 'ToolGrant' && metadata.namespace === 'export')
  await expect(client.apply({ ...theirs, spec: { route: 'x', subjects: ['user:b'] } })).rejects.toMatchObject(
    conflict,
  )
})
