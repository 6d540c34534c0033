import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { manifest, named, route } from '../support/manifests.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

const everyones = 'tool-gateway/default'
const toolset = (key, routes, spec = {}) => manifest('Toolset', key, { routes, ...spec })
const role = (namespace, user, role) =>
  manifest('RoleGrant', `${namespace}/${user}`, { subjects: [`user:${user}`], role })

let stack
let url
let tina
beforeAll(async () => {
  stack = await startStack()
  url = stack.keep(await startUpstream()).url
  await stack.apply(
    ['team-a/docs', 'team-a/keyed', 'team-b/merger'].map((key) => route(key, url)),
    manifest('GatewayPolicy', everyones, {
      publicUrl: 'https://tools.example.com',
      callerHeaders: [{ name: 'x-key' }],
    }),
    manifest('RoutePolicy', 'team-a/keyed', { forwardHeaders: ['x-key'] }),
    role('team-a', 'tina', 'editor'),
    role('tool-gateway', 'gail', 'admin'),
    role('team-c', 'gail', 'admin'),
  )
  tina = await stack.clientAs('tina')
})
afterAll(() => stack?.stop())

async function statusOf(key, client = stack.client) {
  const { name, namespace } = named(key)
  const { conditions, ...status } = (await client.get('Toolset', name, { namespace })).status
  return { ...status, ...Object.fromEntries(conditions.map((one) => [one.type, one])) }
}
const readiness = async (key = everyones) => (await statusOf(key)).Ready.reason

describe('status', () => {
  test('a Toolset is Ready once its write is enforced, with its address and its routes', async () => {
    await eventually(async () => expect(await readiness()).toBe('Serving'))
    const { revision } = await stack.apply(toolset('team-a/mine', ['*', 'team-b/m*', 'typo', 'team-z/*']))
    expect(await statusOf('team-a/mine')).toMatchObject({
      url: `${stack.endpoints.gateway}/_toolsets/team-a/mine/mcp`,
      publicUrl: 'https://tools.example.com/_toolsets/team-a/mine/mcp',
      gateway: everyones,
      routes: ['team-a/docs', 'team-b/merger'],
      leftOut: ['team-a/keyed'],
      unmatched: ['team-a/typo', 'team-z/*'],
      Accepted: { status: 'True' },
      ResolutionFailed: { status: 'True', reason: 'RoutesLeftOut' },
      Ready: { status: 'True', reason: 'Serving' },
    })
    expect((await statusOf(everyones)).url).toBe(`${stack.endpoints.gateway}/mcp`)
    const { replicas } = await stack.client.revision(revision)
    expect(replicas).toContainEqual({ name: expect.stringMatching(/^toolset-server /), confirmed: true })
  })

  test("its author's view is the same whatever other namespaces hold", async () => {
    const before = await statusOf('team-a/mine', tina)
    expect(before).toMatchObject({ routes: ['team-a/docs'], unmatched: ['team-a/typo'] })
    await stack.apply(route('team-z/new', url))
    await stack.delete('ToolRoute', 'team-b/merger')
    expect(await statusOf('team-a/mine', tina)).toEqual(before)
    expect((await statusOf('team-a/mine')).routes).toEqual(['team-a/docs', 'team-z/new'])
  })

  test('one whose gateway is missing has no address', async () => {
    await stack.apply(toolset('team-a/lost', ['*'], { toolGatewayRef: { name: 'none' } }))
    const status = await statusOf('team-a/lost')
    expect(status).toMatchObject({
      ResolutionFailed: { status: 'True' },
      Ready: { reason: 'GatewayNotFound' },
    })
    expect(status.url).toBeUndefined()
  })

  test('it is not Ready without a toolset-server, and writes are enforced all the same', async () => {
    const { toolsets } = stack.gateways.get(everyones)
    await toolsets.stop()
    await stack.apply(toolset('team-a/mine', ['docs']))
    expect(await readiness('team-a/mine')).toBe('ToolsetServerUnavailable')
    const missing = async (client) =>
      (await client.health()).checks.find(({ name }) => name === 'toolset-server')
    expect(await missing(stack.client)).toMatchObject({ state: 'broken' })
    await stack.client.apply([role('team-d', 'dan', 'viewer')])
    expect(await missing(await stack.clientAs('dan'))).toBeUndefined()
    await toolsets.start()
    await eventually(async () => expect(await readiness('team-a/mine')).toBe('Serving'))
    expect(await missing(stack.client)).toBeUndefined()
  })

  test('it is not Ready while a replica of its gateway routes no Toolsets', async () => {
    const replica = await stack.addGatewayReplica({ TOOLPLANE_TOOLSET_ADDRESS: '' })
    await eventually(async () => expect(await readiness()).toBe('ToolsetsNotRouted'))
    await replica.stop()
    await eventually(async () => expect(await readiness()).toBe('Serving'))
  })
})

describe('plans', () => {
  const plan = (client, ...manifests) => client.apply(manifests, { dryRun: true })

  test('say which routes join and leave an edited Toolset, and that no one gains', async () => {
    const edited = toolset('team-a/mine', ['team-z/*'])
    expect(await plan(stack.client, edited)).toMatchObject({
      toolsets: [{ toolset: 'team-a/mine', joined: ['team-z/new'], left: ['team-a/docs'] }],
      access: { gained: [], lost: [] },
    })
    expect((await plan(tina, edited)).toolsets).toEqual([
      { toolset: 'team-a/mine', joined: [], left: ['team-a/docs'] },
    ])
  })

  test('name the Toolsets that a new route joins, but for those that the writer may not know', async () => {
    await stack.apply(toolset('team-z/spy', ['team-a/*']))
    const joins = (key) => ({ toolset: key, joined: ['team-a/wiki'], left: [] })
    const wiki = route('team-a/wiki', url)
    expect((await plan(stack.client, wiki)).toolsets).toEqual([joins('team-z/spy'), joins(everyones)])
    expect((await plan(tina, wiki)).toolsets).toEqual([joins(everyones)])
    expect((await tina.apply([wiki])).toolsets).toEqual([joins(everyones)])
  })

  test('say that a route leaves when it comes to take a header, and nothing for other edits', async () => {
    const policy = (spec) => manifest('RoutePolicy', 'team-a/wiki', spec)
    expect((await plan(tina, policy({ forwardHeaders: ['x-key'] }))).toolsets).toEqual([
      { toolset: everyones, joined: [], left: ['team-a/wiki'] },
    ])
    expect((await plan(tina, policy({ pinTools: true }))).toolsets).toBeUndefined()
  })

  test("warn of a prune that takes a gateway's /mcp away", async () => {
    const kept = [await stack.get('ToolGateway', everyones), await stack.get('GatewayPolicy', everyones)]
    const { warnings } = await stack.client.apply(kept, { dryRun: true, prune: ['tool-gateway'] })
    expect(warnings).toContainEqual({ code: 'toolset-removed', message: expect.stringContaining('/mcp') })
  })

  test('a rollback brings a Toolset back', async () => {
    const { revision } = await stack.delete('Toolset', 'team-a/mine')
    const undone = await tina.rollback(
      { toRevision: revision - 1, namespace: 'team-a' },
      { wait: 'enforced' },
    )
    expect(undone.toolsets).toEqual([{ toolset: 'team-a/mine', joined: ['team-a/docs'], left: [] }])
    expect(await readiness('team-a/mine')).toBe('Serving')
  })
})

describe("a gateway's own Toolset", () => {
  test.each([
    ['one that exists', toolset(everyones, ['team-c/*'])],
    ['the same, moved aside', toolset(everyones, [], { toolGatewayRef: { name: 'other' } })],
    ['that of a gateway to come', toolset('team-c/later', ['*'], { toolGatewayRef: { name: 'later' } })],
    [
      'the same, by its full name',
      toolset('tool-gateway/later', ['*'], { toolGatewayRef: named('tool-gateway/later') }),
    ],
  ])("is not written by a namespace's admin: %s", async (_, written) => {
    const gail = await stack.clientAs('gail')
    await expect(gail.apply([written])).rejects.toThrow(/has a gateway's name/)
  })

  test("is not deleted by a namespace's admin", async () => {
    const gail = await stack.clientAs('gail')
    await expect(gail.delete('Toolset', 'default', { namespace: 'tool-gateway' })).rejects.toThrow(
      /has a gateway's name/,
    )
  })

  test('is not one that a tenant gave the name of a later gateway, which keeps its default gateway', async () => {
    const gail = await stack.clientAs('gail')
    await gail.apply([toolset('tool-gateway/next', ['team-c/*'])])
    await stack.apply(manifest('ToolGateway', 'tool-gateway/next'))
    const aside = { gateway: everyones, url: `${stack.endpoints.gateway}/_toolsets/tool-gateway/next/mcp` }
    expect(await statusOf('tool-gateway/next')).toMatchObject(aside)
    const { items } = await stack.client.exportState({ namespace: 'tool-gateway' })
    const exported = items.find(({ kind, metadata }) => kind === 'Toolset' && metadata.name === 'next')
    expect(exported.status).toEqual({ claim: { defaultGateway: 'default' } })

    await stack.client.delete('ToolGateway', 'default', { namespace: 'tool-gateway' })
    expect(await statusOf('tool-gateway/next')).toMatchObject({
      gateway: everyones,
      Ready: { reason: 'GatewayNotFound' },
    })
    await stack.client.delete('Toolset', 'next', { namespace: 'tool-gateway' })
    await expect(gail.apply([toolset('tool-gateway/next', ['team-c/*'])])).rejects.toThrow(
      /has a gateway's name/,
    )
    await stack.client.apply([exported])
    expect((await statusOf('tool-gateway/next')).gateway).toBe(everyones)
  })
})
