import { afterAll, beforeAll, expect } from 'vitest'
import { policy, refusal } from '../requests/support.ts'
import { createAuthority } from '../support/certificates.ts'
import { namespaceManifest } from '../support/cluster.ts'
import { closed, conditionOf, on, openGateway, startClusterStack, toolsAt } from '../support/cluster-stack.ts'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route, team } from '../support/manifests.ts'
import { connectMcp } from '../support/mcp-client.ts'
import { startServerEverything } from '../support/server-everything.ts'
import { hasShared, sharedTest as test } from '../support/shared.ts'
import { startUpstream } from '../support/upstream.ts'

let kube
beforeAll(async () => {
  if (!hasShared) return
  kube = await startClusterStack()
  await kube.apply([...['team-a', 'team-b'].map(namespaceManifest), ...openGateway('gw')])
}, 300_000)
afterAll(() => kube?.stop())

const served = async (key) => (await kube.until('ToolRoute', key)).status.url
const consent = (kind, key, value) =>
  kube.patch(kind, key, { metadata: { annotations: { 'toolplane.dev/allow-routes-from': value } } })

async function server(key, url = kube.upstream.url) {
  await kube.apply([manifest('ToolServer', key, { image: 'server' })])
  await kube.patch('ToolServer', key, { status: { url } }, '/status')
}

test('a route is filtered from its first moment, has its status written once, and names its field manager in history', async () => {
  const deny = [...Array.from({ length: 400 }, (_, index) => `dangerous_tool_${index}_*`), 'a\nb', '*_doc']
  const name = 'n'.repeat(245)
  await kube.until('ToolGateway', 'tool-gateway/gw')
  await kube.apply([kube.routeOn('gw', name, { toolFilter: { deny } })])
  const { status } = await kube.until('ToolRoute', `default/${name}`)
  expect(await toolsAt(status.url)).toEqual(['get_secret', 'list_docs'])
  expect(status.conditions.map(({ type, status }) => `${type}=${status}`)).toEqual([
    'Accepted=True',
    'ResolutionFailed=False',
    'Ready=True',
  ])
  await eventually(async () =>
    expect((await kube.calls()).filter((call) => call.name === name)).toMatchObject([
      { verb: 'patch', subresource: 'status' },
    ]),
  )

  async function actorOf(manager, spec) {
    const patch = ['--type=merge', `--field-manager=${manager}`, '-p', JSON.stringify({ spec })]
    await kube.kubectl(['patch', 'toolroute', name, ...patch])
    await served(`default/${name}`)
    const { metadata } = await kube.stack.get('ToolRoute', name)
    const answer = await fetch(`${kube.stack.endpoints.api}/v1/revisions/${metadata.revision}`, {
      headers: { authorization: `Bearer ${kube.stack.endpoints.token}` },
    })
    return (await answer.json()).actor
  }
  // The apiserver does not record who removed a field, and no one else may be blamed for it.
  expect(await actorOf('argocd', { toolFilter: null })).toBe('system:operator')
  expect(await actorOf('flux', { toolFilter: { deny: ['x'] } })).toBe('kubernetes:flux')
  expect(await actorOf('argocd', { toolFilter: { allow: ['y'] } })).toBe('kubernetes:argocd')
})

test('whatever the apiserver admits is refused alone, with its cause', async () => {
  const urls = [
    'http:///mcp',
    'http://:80/x',
    'http://a.example:0/',
    'http://a.example:99999/',
    'http://u:hunter2@a.example/m',
  ]
  const odd = [
    { ...manifest('ToolRoute', 'odd'), spec: undefined },
    manifest('ToolRoute', 'odd', { toolGatewayRef: {}, upstream: { toolServerRef: {} } }),
    manifest('ToolRoute', 'odd', {
      ...on('gw'),
      upstream: { toolServerRef: { kind: 'Secret', name: 'A B/../c' } },
    }),
    kube.routeOn('gw', 'odd', { toolFilter: { deny: ['x'.repeat(20_000)] } }),
    kube.routeOn('gw', 'odd', { toolFilter: { deny: ['a\0b'] } }),
    ...urls.map((url) => route('odd', url, on('gw'))),
  ].map((each, index) => ({ ...each, metadata: { name: `odd-${index}`, namespace: 'default' } }))
  await kube.apply([
    ...odd,
    { ...manifest('ToolServer', 'bare'), spec: undefined },
    kube.routeOn('gw', 'sound.one'),
  ])
  await served('default/sound.one')
  for (const { metadata } of odd) {
    const { status } = await kube.until('ToolRoute', `default/${metadata.name}`, 'Invalid')
    expect(status.url).toBeUndefined()
    expect(JSON.stringify([status, await kube.stack.get('ToolRoute', metadata.name)])).not.toContain(
      'hunter2',
    )
  }
  await eventually(async () =>
    expect(await kube.kubectl(['events', '--for', 'toolroute/odd-5'])).toMatch(/Warning.*has no host/),
  )
  const both = { upstream: { toolServerRef: { name: 's' }, external: { url: 'http://a.example/' } } }
  for (const spec of [both, { upstream: {} }]) {
    await expect(kube.apply([manifest('ToolRoute', 'no', spec)])).rejects.toThrow(
      'exactly one of toolServerRef or external',
    )
  }
})

test("no tenant's object holds up another's", async () => {
  const create = (body) => kube.admin.request('POST', kube.path(body.kind, 'team-a/'), { body })
  const upstream = { toolServerRef: { name: 's', namespace: 'a\0b' } }
  await create(manifest('ToolRoute', 'team-a/nul', { ...on('gw'), upstream }))
  const fields = {
    prototype: '{"extra": {"__proto__": {}, "constructor": {"prototype": {}}}}',
    deep: `{"extra": ${'['.repeat(3000)}${']'.repeat(3000)}}`,
  }
  for (const [name, text] of Object.entries(fields))
    await create(grant(`team-a/${name}`, 'docs', ['user:bob'], JSON.parse(text)))
  await kube.apply([kube.routeOn('gw', 'unhindered')])
  await served('default/unhindered')
  await kube.until('ToolRoute', 'team-a/nul', 'ConsentMissing')
  for (const name of Object.keys(fields)) await kube.until('ToolGrant', `team-a/${name}`, 'Invalid')
})

test("an upstream's scheme, query and transport are kept, and a filter leaves prompts alone", async () => {
  const authority = await createAuthority()
  const secure = kube.stack.keep(await startUpstream({ tls: await authority.issue('localhost') }))
  const everything = kube.stack.keep(await startServerEverything())
  await kube.apply([
    manifest('RoutePolicy', 'secure', { tls: { ca: authority.ca } }),
    route('secure', `${secure.url}?team=a%2Fb`, on('gw')),
    manifest('ToolServer', 'legacy', { image: 'server', transportType: 'sse' }),
    manifest('ToolRoute', 'legacy', { ...on('gw'), upstream: { toolServerRef: { name: 'legacy' } } }),
    route('prompted', everything.url, { ...on('gw'), toolFilter: { deny: ['echo'] } }),
  ])
  await kube.patch('ToolServer', 'default/legacy', { status: { url: kube.upstream.sseUrl } }, '/status')
  expect(await toolsAt(await served('default/secure'))).toContain('get_doc')
  expect(secure.received('tools/list').at(-1).url).toBe('/mcp?team=a%2Fb')
  expect(await toolsAt(await served('default/legacy'))).toContain('get_doc')

  const url = await served('default/prompted')
  expect(await toolsAt(url)).not.toContain('echo')
  const mcp = await connectMcp(url)
  expect((await mcp.listPrompts()).prompts).not.toEqual([])
  expect((await mcp.listResources()).resources).not.toEqual([])
  await mcp.close()
})

test('an update that cannot be served ends the older, wider route', async () => {
  await server('default/docs')
  const toServer = (key, name) =>
    manifest('ToolRoute', key, { ...on('gw'), upstream: { toolServerRef: { name } } })
  await kube.apply([
    kube.routeOn('gw', 'spoilt'),
    toServer('repointed', 'docs'),
    toServer('orphaned', 'docs'),
  ])
  const urls = [
    await served('default/spoilt'),
    await served('default/repointed'),
    await served('default/orphaned'),
  ]

  await kube.apply([route('spoilt', 'http:///mcp', on('gw')), toServer('repointed', 'missing')])
  await kube.until('ToolRoute', 'default/spoilt', 'Invalid')
  await kube.until('ToolRoute', 'default/repointed', 'UpstreamUnresolved')
  await kube.remove('ToolServer', 'default/docs')
  const orphaned = await kube.until('ToolRoute', 'default/orphaned', 'UpstreamUnresolved')
  expect(conditionOf(orphaned, 'ResolutionFailed').status).toBe('True')
  expect(orphaned.status.url).toBeUndefined()
  for (const url of urls) await closed(url)
})

test('a route that moves stops at the old gateway, and names that differ by a hyphen do not clash', async () => {
  await kube.apply([...openGateway('gw-a'), kube.routeOn('gw', 'a-b'), kube.routeOn('gw-a', 'b')])
  await served('default/b')
  const before = await served('default/a-b')
  await kube.apply([kube.routeOn('gw-a', 'a-b')])
  expect(await toolsAt(await served('default/a-b'))).toContain('get_doc')
  await closed(before)

  await kube.remove('ToolGateway', 'tool-gateway/gw-a')
  expect((await kube.until('ToolRoute', 'default/b', 'GatewayNotFound')).status.url).toBeUndefined()
})

test('a route that names no gateway gets the oldest, and keeps it', async () => {
  await kube.stack.delete('ToolGateway', 'tool-gateway/default')
  await kube.apply([route('plain', kube.upstream.url)])
  const url = await served('default/plain')
  await kube.apply([
    ...openGateway('aaa'),
    route('plain', kube.upstream.url, { toolFilter: { deny: ['x'] } }),
  ])
  await kube.until('ToolGateway', 'tool-gateway/aaa')
  expect(await served('default/plain')).toBe(url)
  expect(url).toBe(kube.stack.routeUrl('plain', 'tool-gateway/gw'))
})

test("another namespace's server takes its consent, which can be withdrawn", async () => {
  await server('team-b/shared')
  const upstream = { toolServerRef: { name: 'shared', namespace: 'team-b' } }
  await kube.apply([manifest('ToolRoute', 'team-a/borrowed', { ...on('gw'), upstream })])
  const refused = () => kube.until('ToolRoute', 'team-a/borrowed', 'ConsentMissing')
  expect(conditionOf(await refused()).message).toMatch(/add team-a to .* toolplane.dev\/allow-routes-from/)
  for (const [kind, key] of [
    ['ToolServer', 'team-b/shared'],
    ['Namespace', 'team-b'],
  ]) {
    await consent(kind, key, 'default, team-a')
    const url = await served('team-a/borrowed')
    await consent(kind, key, 'team-aa')
    await refused()
    await closed(url)
  }
})

test('grants, teams and blocks in the cluster decide who may call', async () => {
  const alice = { token: await kube.stack.token('user:alice') }
  await kube.apply([
    openGateway('signed')[1],
    kube.routeOn('signed', 'team-a/docs'),
    team('readers', ['user:alice']),
    grant('team-a/read', 'docs', ['team:readers'], { tools: ['list_*'] }),
  ])
  const url = await served('team-a/docs')
  await kube.until('ToolGrant', 'team-a/read', 'Enforced')
  await kube.until('Team', 'readers', 'Enforced')
  expect(await toolsAt(url, alice)).toEqual(['list_docs'])
  await closed(url)

  await kube.apply([manifest('Block', 'stop', { subjects: ['user:alice'] })])
  await kube.until('Block', 'stop', 'Enforced')
  await closed(url, alice)
  await kube.remove('Block', 'stop')
  expect(await toolsAt(url, alice)).toEqual(['list_docs'])

  await kube.patch('ToolGrant', 'team-a/read', { metadata: { finalizers: ['example.com/hold'] } })
  await kube.remove('ToolGrant', 'team-a/read')
  await closed(url, alice)
})

test('a RequestPolicy in the cluster lets people ask while it is valid, and what it gave ends with the route', async () => {
  const key = 'team-a/ask'
  await kube.apply([team('sre', ['user:sam']), policy(key, 'wiki')])
  await kube.until('RequestPolicy', key, 'RouteNotFound')
  await kube.apply([kube.routeOn('signed', 'team-a/wiki')])
  const url = await served('team-a/wiki')
  await kube.until('RequestPolicy', key, 'Enforced')
  await kube.until('Team', 'sre', 'Enforced')

  const [ann, sam] = [await kube.stack.clientAs('ann', { groups: ['dev'] }), await kube.stack.clientAs('sam')]
  const ask = () =>
    ann.requests.ask({ route: 'team-a/wiki', tools: ['delete_doc'], duration: '1h', reason: 'why' })
  await sam.requests.approve((await ask()).id, { wait: 'enforced' })
  const { id } = await ask()
  for (const spec of [{ selfApprove: true }, { approvers: null }, { maxDuration: 'long' }, { tool: ['x'] }]) {
    await kube.patch('RequestPolicy', key, { spec })
    await kube.until('RequestPolicy', key, 'Invalid')
    await expect(ask()).rejects.toMatchObject(refusal(403, /may ask for nothing/))
    await expect(sam.requests.approve(id)).rejects.toMatchObject(refusal(404))
    await kube.patch('RequestPolicy', key, {
      spec: { ...policy(key, 'wiki').spec, selfApprove: null, tool: null },
    })
    await kube.until('RequestPolicy', key, 'Enforced')
  }
  expect((await sam.requests.get(id)).mayJudge).toBe(true)

  // A new operator restates the whole cluster, which holds neither the request nor its grant.
  await kube.operator.stop()
  await kube.remove('RequestPolicy', key)
  await kube.operator.start()
  await eventually(async () => !(await kube.isStored('RequestPolicy', key)))
  await expect(ask()).rejects.toMatchObject(refusal(403, /may ask for nothing/))
  const credentials = { token: await kube.stack.token('ann') }
  expect(await toolsAt(url, credentials)).toEqual(['delete_doc'])

  await kube.remove('ToolRoute', 'team-a/wiki')
  await eventually(async () => (await ann.requests.list()).items.length === 0)
  await kube.apply([kube.routeOn('signed', 'team-a/wiki')])
  await closed(await served('team-a/wiki'), credentials)
})

test('a misspelt or empty field withdraws a grant, and never widens it to the whole route', async () => {
  for (const [name, fields] of Object.entries({ misspelt: { tool: ['list_*'] }, empty: { tools: null } })) {
    const body = grant(`team-a/${name}`, 'docs', ['user:bob'], fields)
    await kube.admin.request('POST', kube.path('ToolGrant', 'team-a/'), { body })
    await kube.until('ToolGrant', `team-a/${name}`, 'Invalid')
  }
})

test('a slip closes a filtered route, and a Block with one is invalid but blocks the others that it lists', async () => {
  await kube.apply([kube.routeOn('gw', 'slipped')])
  const url = await served('default/slipped')
  await kube.apply([
    kube.routeOn('gw', 'slipped', { toolFilter: { deny: ['get_secret - delete_*'] } }),
    manifest('Block', 'slipped', { subjects: ['user:kim, user:lee', 'user:mallory'] }),
  ])
  await kube.until('ToolRoute', 'default/slipped', 'Invalid')
  await closed(url)
  await kube.until('Block', 'slipped', 'Invalid')
  await eventually(() => kube.stack.fga.check('user:mallory', 'blocked', 'platform:toolplane'))
})

test("a tenant claims server ids under its own namespace only, and no policy takes the API's audience", async () => {
  const auth = { audiences: [kube.stack.environment.TOOLPLANE_API_AUDIENCE] }
  await kube.apply([
    kube.routeOn('gw', 'team-a/named'),
    manifest('RoutePolicy', 'team-a/named', { serverId: 'team-b.docs' }),
    manifest('GatewayPolicy', 'tool-gateway/greedy', { auth }),
  ])
  await kube.until('RoutePolicy', 'team-a/named', 'ServerIdNotAllowed')
  await kube.until('GatewayPolicy', 'tool-gateway/greedy', 'Invalid')
  await kube.apply([manifest('RoutePolicy', 'team-a/named', { serverId: 'team-a.renamed' })])
  await kube.until('RoutePolicy', 'team-a/named')
  expect(await toolsAt(new URL('/mcp/team-a.renamed', await served('team-a/named')).href)).toContain(
    'get_doc',
  )
})

test("an object of another manager is left as it is, and the cluster's waits for it to go", async () => {
  await kube.stack.apply(team('both', ['user:alice']))
  await kube.apply([team('both', ['user:bob'])])
  await kube.until('Team', 'both', 'ManagedElsewhere')
  expect((await kube.stack.get('Team', 'both')).spec.members).toEqual(['user:alice'])
  await kube.stack.delete('Team', 'both')
  await kube.until('Team', 'both', 'Enforced')
  expect((await kube.stack.get('Team', 'both')).spec.members).toEqual(['user:bob'])
})

test('only the operator may speak for the cluster', async () => {
  const { api, token } = kube.stack.endpoints
  const answer = await fetch(`${api}/v1/cluster`, {
    method: 'POST',
    headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
    body: JSON.stringify({ objects: [], deleted: [] }),
  })
  expect(answer.status).toBe(403)
})

test("Ready follows the proxy, while the URL and other writers' conditions stay", async () => {
  await kube.apply([...openGateway('frail'), kube.routeOn('frail', 'steady')])
  const { status } = await kube.until('ToolRoute', 'default/steady')
  const theirs = {
    type: 'Audited',
    status: 'True',
    reason: 'Seen',
    message: '',
    lastTransitionTime: '2026-01-01T00:00:00Z',
  }
  await kube.patch(
    'ToolRoute',
    'default/steady',
    { status: { conditions: [theirs, ...status.conditions] } },
    '/status',
  )

  const { agent } = kube.stack.gateways.get('tool-gateway/frail')
  await agent.stop()
  await kube.stack.services.routeService.start()
  await eventually(() => !kube.operator.running.unready())
  await kube.apply([kube.routeOn('frail', 'early')])
  const down = await kube.until('ToolRoute', 'default/steady', 'GatewayUnavailable')
  expect(down.status.conditions[0]).toEqual(theirs)
  expect((await kube.until('ToolRoute', 'default/early', 'GatewayUnavailable')).status.url).toBeUndefined()
  expect(down.status.url).toBe(status.url)
  await agent.start()
  expect(await served('default/steady')).toBe(status.url)
})
