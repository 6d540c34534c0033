import { afterAll, beforeAll, expect, test } from 'vitest'
import { buildConsole } from '../support/browser.ts'
import { eventually } from '../support/eventually.ts'
import { route } from '../support/manifests.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

let stack
beforeAll(async () => {
  ;[stack] = await Promise.all([
    startStack({ environment: { TOOLPLANE_DRIFT_SCAN_SECONDS: '0.5' } }),
    buildConsole(),
  ])
})
afterAll(() => stack?.stop())

const visit = (path) => fetch(stack.endpoints.api + path, { headers: { accept: 'text/html' } })

test.each(['/', '/routes/a/docs.v2/tools?asOf=3'])('%s is the page, under a strict policy', async (path) => {
  const response = await visit(path)
  expect(await response.text()).toContain('<div id="root">')
  expect(Object.fromEntries(response.headers)).toMatchObject({
    'cache-control': 'no-cache',
    'referrer-policy': 'no-referrer',
    'x-content-type-options': 'nosniff',
    'x-frame-options': 'DENY',
  })
  const policy = response.headers.get('content-security-policy')
  expect(policy.split(';')).toEqual(
    expect.arrayContaining(["default-src 'none'", "script-src 'self'", "connect-src 'self'"]),
  )
  expect(policy).not.toMatch(/unsafe|\*|:/)
})

test('assets are kept for good, and what is missing is not answered with the page', async () => {
  const [script] = (await (await visit('/')).text()).match(/\/assets\/[^"]+\.js/)
  expect((await visit(script)).headers.get('cache-control')).toContain('immutable')
  for (const path of ['/assets/gone.js', '/v1/nothing']) {
    const response = await visit(path)
    expect([response.status, (await response.json()).type]).toEqual([404, 'urn:toolplane:problem:not-found'])
  }
})

test('scripts are compressed for a browser that takes it', async () => {
  const [script] = (await (await visit('/')).text()).match(/\/assets\/[^"]+\.js/)
  const [packed, plain] = await Promise.all(
    ['gzip, deflate, br, zstd', 'identity'].map((accepted) =>
      fetch(stack.endpoints.api + script, { headers: { 'accept-encoding': accepted } }),
    ),
  )
  expect(Object.fromEntries(packed.headers)).toMatchObject({
    'content-encoding': 'gzip',
    'content-type': expect.stringContaining('javascript'),
    vary: 'accept-encoding',
  })
  expect(plain.headers.get('content-encoding')).toBeNull()
  expect(await packed.text()).toBe(await plain.text())
})

test('replicas report their lag, and drift its repair', async () => {
  const { url } = stack.keep(await startUpstream())
  await stack.apply(route('docs', url))
  const lags = async () =>
    Object.fromEntries((await stack.client.replicas()).items.map(({ part, lag }) => [part, lag]))
  await eventually(async () =>
    expect(await lags()).toEqual({ gateway: 0, 'authz-bridge': 0, 'toolset-server': 0, 'tuple-syncer': 0 }),
  )

  await stack.fga.write({ user: 'user:stray', relation: 'caller', object: 'mcp:docs' })
  await eventually(async () =>
    expect((await stack.client.replicas()).repairs).toMatchObject([{ tuples: 1, scopes: ['mcp:docs'] }]),
  )

  await stack.services.tupleSyncer.stop()
  await stack.client.apply(route('more', url))
  expect((await lags())['tuple-syncer']).toBeGreaterThan(0)
})
