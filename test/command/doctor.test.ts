import { defaultGatewayKey } from '@toolplane/dev-env/boot/boot'
import { freePort } from '@toolplane/dev-env/ports'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { addCatalogued, policy } from '../requests/support.ts'
import { untilReadiness } from '../support/credentials.ts'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route, team } from '../support/manifests.ts'
import { runCommand } from '../support/run-command.ts'
import { createDatabase, openFgaUrl } from '../support/servers.ts'
import { startStack } from '../support/stack.ts'
import { startTcpProxy } from '../support/tcp-proxy.ts'
import { startUpstream } from '../support/upstream.ts'

let stack
let upstream
let postgres
let openFga
beforeAll(async () => {
  postgres = await startTcpProxy(await createDatabase())
  openFga = await startTcpProxy(await openFgaUrl())
  const environment = {
    DATABASE_URL: postgres.url,
    OPENFGA_URL: openFga.url,
    TOOLPLANE_DECISION_CACHE: 'off',
  }
  stack = await startStack({ environment })
  upstream = stack.keep(await startUpstream())
  await addCatalogued(stack, 'docs', upstream.url)
  await stack.apply(grant('docs', 'docs', ['user:alice']))
})
afterAll(async () => {
  await stack?.stop()
  await Promise.all([postgres?.stop(), openFga?.stop()])
})

const run = async (args, env = {}) =>
  runCommand(['doctor', ...args], {
    env: {
      TOOLPLANE_API: stack.endpoints.api,
      TOOLPLANE_TOKEN: stack.endpoints.token,
      TOOLPLANE_GATEWAY_TOKEN: await stack.token('alice'),
      ...env,
    },
  })

/** The first broken check of all, and the broken hop. */
async function broken(args = ['docs'], env = {}) {
  const { code, stdout } = await run([...args, '-o', 'json'], env)
  const { firstBroken, hops } = JSON.parse(stdout)
  expect(code).toBe(firstBroken ? 1 : 0)
  if (firstBroken) expect(firstBroken.remedy).toBeTruthy()
  return [firstBroken?.name, hops.find(({ state }) => state === 'broken')?.name]
}

async function without(stop, start, expected, args = ['docs']) {
  await stop()
  try {
    await eventually(async () => expect(await broken(args)).toEqual(expected), 40_000)
  } finally {
    await start()
    await stack.ready()
  }
}
const withoutPart = (part, expected) =>
  without(
    () => part.stop(),
    () => part.start(),
    expected,
  )

test('all is well, and no tool is called', async () => {
  const { code, stdout } = await run(['docs'])
  expect(stdout.match(/^\S+(?=.* {2}ok {2})/gm).join(' ')).toBe(
    'API Postgres NATS OpenFGA syncer bridges decision prober gateway route catalog gateway token bridge OpenFGA access upstream',
  )
  expect([code, upstream.calls()]).toEqual([0, []])
})

test('a bad token, no grant and no route are each named', async () => {
  const as = (token) => broken(['docs'], { TOOLPLANE_GATEWAY_TOKEN: token })
  for (const token of ['', 'nonsense', await stack.token('alice', { api: true })])
    expect(await as(token)).toEqual(['token', 'token'])
  expect(await as(await stack.token('bob'))).toEqual(['access', 'access'])
  expect((await broken(['missing']))[0]).toBe('route')
  expect(await broken([], { TOOLPLANE_TOKEN: 'nonsense' })).toEqual(['API', undefined])
})

test('a RequestPolicy or a rate limit that can have no effect is named, and is not blamed for a call', async () => {
  await addCatalogued(stack, 'a/wiki', upstream.url, { toolFilter: { deny: ['get_secret'] } })
  const limit = (...tools) => ({ calls: 1000, per: '1s', ...(tools.length > 0 && { tools }) })
  const rateLimits = [limit(), limit('get_secret'), limit('send_*', 'get_*'), limit('send_*')]
  const { revision } = await stack.apply(
    team('sre', ['user:sam']),
    team('empty', []),
    team('robots', ['service_account:robot']),
    grant('a/wiki', 'wiki', ['user:alice']),
    manifest('RoleGrant', 'b/viewers', { role: 'viewer', subjects: ['user:vi'] }),
    manifest('RoutePolicy', 'a/wiki', { rateLimits }),
    policy('a/sound', 'wiki', { tools: ['delete_*', 'later'], approvers: ['team:absent', 'team:sre'] }),
    policy('a/glass', 'wiki', { selfApprove: true }),
    policy('a/toolless', 'wiki', { tools: ['get_secret', 'drop_*'] }),
    policy('a/unasked', 'wiki', { requesters: ['team:empty'] }),
    policy('a/unjudged', 'wiki', { approvers: ['team:absent', 'team:empty', 'team:robots'] }),
    policy('b/routeless', 'gone'),
  )
  const faults = (checks) =>
    checks.flatMap(({ name, state, detail }) => (state === 'broken' ? `${name}: ${detail}` : [])).sort()
  const found = async (...args) =>
    faults(
      JSON.parse((await run([...args, '-o', 'json'], { TOOLPLANE_GATEWAY_TOKEN: '' })).stdout).dependencies,
    )
  const ofWiki = [
    'RequestPolicy a/glass: no one can break the glass, since the console signs no one in',
    'RequestPolicy a/toolless: a/wiki serves no tool that matches get_secret, drop_*',
    'RequestPolicy a/unasked: no one in team:empty can ask',
    'RequestPolicy a/unjudged: no one in team:absent, team:empty, team:robots can approve',
    'RoutePolicy a/wiki: rateLimits[3].tools (send_*) matches no known tool, so it limits nothing',
  ]
  const routeless = 'RequestPolicy b/routeless: b/gone is not served (RouteNotFound), so no one can call it'
  expect(await found()).toEqual([...ofWiki, routeless].sort())
  expect(await found('a/wiki')).toEqual(ofWiki)
  expect(faults((await (await stack.clientAs('vi')).health()).checks)).toEqual([routeless])

  expect(await broken(['a/wiki'])).toEqual([expect.stringMatching(/^RequestPolicy a/), undefined])
  expect(await broken(['a/wiki'], { TOOLPLANE_GATEWAY_TOKEN: 'nonsense' })).toEqual(['token', 'token'])
  expect(await broken(['--url', stack.routeUrl('docs')])).toEqual([undefined, undefined])
  await stack.client.undo(revision, { wait: 'enforced' })
})

test('a route without its credential is counted, and its cause is named first', async () => {
  const plain = () => run([], { TOOLPLANE_GATEWAY_TOKEN: '' })
  await eventually(async () => expect((await plain()).stdout).toContain('Nothing is broken.'))
  const { revision } = await stack.apply(
    route('keyed', upstream.url),
    manifest('RoutePolicy', 'keyed', { upstreamAuth: { mode: 'credential', credential: 'lost' } }),
    manifest('GatewayPolicy', defaultGatewayKey, {
      credentials: [{ name: 'lost', file: 'lost', namespaces: ['default'], hosts: ['127.0.0.1'] }],
    }),
  )
  await untilReadiness(stack, 'keyed', /^CredentialUnusable/)
  await untilReadiness(stack, 'docs', /^Serving/)
  expect(await plain()).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('but 1 route is not Ready. `toolplane get routes -A`'),
  })
  expect(await run(['keyed'])).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(
      /First broken: route: .*does not exist \(CredentialUnusable\)\n.*credential/,
    ),
  })
  await stack.client.undo(revision, { wait: 'enforced' })
  await untilReadiness(stack, 'docs', /^Serving/)
})

test("an upstream that is down, or whose 401 looks like the gateway's", async () => {
  await withoutPart(upstream, ['upstream', 'upstream'])
  upstream.bearer = 'another'
  const { stdout } = await run(['docs'])
  upstream.bearer = undefined
  expect(stdout).toMatch(/First broken: upstream: .*401.*\n.*upstreamAuth/)
})

test('the proxy', () =>
  withoutPart(stack.gateways.get('tool-gateway/default').proxy, ['gateway tool-gateway/default', 'gateway']))
test('the bridge', () => withoutPart(stack.services.authzBridge, ['bridges', 'bridge']))
test('OpenFGA', () => without(openFga.cut, openFga.restore, ['OpenFGA', 'OpenFGA']))
test('the syncer', () => withoutPart(stack.services.tupleSyncer, ['syncer', undefined]))
test('the prober', () => withoutPart(stack.services.catalogProber, ['prober', undefined]))
test('the logger', () => withoutPart(stack.services.decisionLogger, ['decision log', undefined]))
test('NATS', () => withoutPart(stack.servers.nats, ['NATS', undefined]))
test('Postgres', () => without(postgres.cut, postgres.restore, ['Postgres', undefined], []))

test('without the API, the hops and the ports are still tried', async () => {
  await stack.services.routeService.stop()
  const args = ['docs', '--url', stack.routeUrl('docs')]
  const { stdout } = await run(args, { NATS_URL: `nats://user:secret@127.0.0.1:${await freePort()}` })
  expect(stdout).toMatch(/NATS +broken.*upstream +ok.*First broken: API/s)
  expect(stdout).not.toContain('secret')
  await stack.services.authzBridge.stop()
  expect(await broken(args)).toEqual(['API', 'bridge'])
})
