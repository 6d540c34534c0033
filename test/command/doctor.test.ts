import { freePort } from '@toolplane/dev-env/ports'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { grant, route } from '../support/manifests.ts'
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
  await stack.apply(route('docs', upstream.url), grant('docs', 'docs', ['user:alice']))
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
