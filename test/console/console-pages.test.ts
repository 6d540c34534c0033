import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { applyPlan, button, link, noBrowser, reviewPlan, row, startBrowser } from '../support/browser.ts'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route, team } from '../support/manifests.ts'
import { initialize, postMcp, toolCall } from '../support/mcp-client.ts'
import { runCommand } from '../support/run-command.ts'
import { startStack } from '../support/stack.ts'
import { startTcpProxy } from '../support/tcp-proxy.ts'
import { startUpstream } from '../support/upstream.ts'

const phone = { viewport: { width: 390, height: 800 } }

describe.skipIf(noBrowser)(`the console's pages${noBrowser}`, () => {
  let stack
  let browser
  let docs
  let crashing
  let erring
  let nats

  const call = async (key, who = 'alice', tool = 'get_doc') =>
    (await stack.session(key, who)).post(toolCall(tool))
  const mayConnect = async (key, who) => (await stack.post(key, who, initialize)).status === 200
  const open = async (path, options?) => (await browser.openConsole(stack, path, options)).page
  const run = (words, options = {}) =>
    runCommand(words.split(' '), {
      env: { TOOLPLANE_API: stack.endpoints.api, TOOLPLANE_TOKEN: stack.endpoints.token },
      ...options,
    })

  beforeAll(async () => {
    ;[stack, browser] = await Promise.all([startStack(), startBrowser()])
    const crash = () => {
      throw new Error('out of memory')
    }
    const upstreams = await Promise.all([
      startUpstream(),
      startUpstream({ onCall: crash }),
      startUpstream({ onCall: () => ({ isError: true, content: [] }) }),
      startUpstream({ intercept: (_, response) => response.writeHead(500).end() }),
      startUpstream(),
    ])
    ;[docs, crashing, erring] = upstreams.map(stack.keep)
    const [down, pinned] = upstreams.slice(3)
    nats = stack.keep(await startTcpProxy(stack.endpoints.nats))
    await stack.apply(
      ...Object.entries({ docs, crashing, erring, down, pinned }).flatMap(([name, { url }]) => [
        route(`a/${name}`, url),
        grant(`a/${name}`, name, ['user:alice', 'team:staff']),
      ]),
      manifest('RoutePolicy', 'a/pinned', { pinTools: true }),
      team('staff', ['user:leaver']),
      manifest('RoleGrant', 'a/editors', { role: 'editor', subjects: ['user:editor'] }),
    )
    const refresh = (name) => stack.client.refreshTools(name, { namespace: 'a', wait: 'enforced' })
    for (const name of ['docs', 'pinned']) await refresh(name)
    pinned.tools = [...pinned.tools, 'brand_new']
    await refresh('pinned')
    // Calls have ten seconds to be answered, which pass during the first tests.
    for (let made = 0; made < 3; made++) {
      expect((await call('a/crashing')).message.error).toBeDefined()
      expect((await call('a/erring')).message.result.isError).toBe(true)
      expect((await call('a/docs')).message.result.isError).toBeUndefined()
    }
  })
  afterAll(() => Promise.all([browser?.stop(), stack?.stop()]))

  test("a namespace's editor adds a route, and cannot replace one that way", async () => {
    const page = await open('/routes', { token: await stack.token('editor', { api: true }) })
    await link(page, 'Add route').click()
    await page.getByLabel('Name', { exact: true }).fill('docs')
    await page.getByLabel('URL').fill(erring.url)
    await button(page, 'Review plan').click()
    await page.getByText('ToolRoute a/docs exists').waitFor()

    await page.getByLabel('Name', { exact: true }).fill('wiki')
    await page.getByLabel('URL').fill(docs.url)
    await page.getByLabel('until it is approved').check()
    expect(await reviewPlan(page)).toMatch(/create ToolRoute a\/wiki .* create RoutePolicy a\/wiki/)
    await applyPlan(page)
    await row(page, 'a/wiki').getByText('Ready').waitFor()
    expect(await mayConnect('a/wiki', 'alice')).toBe(false)
    await stack.apply(grant('a/wiki', 'wiki', ['user:alice']))
    await eventually(async () => expect((await call('a/wiki')).text).toContain('called get_doc'))
    expect((await stack.get('RoutePolicy', 'a/wiki')).spec).toEqual({ pinTools: true })
    expect((await stack.get('ToolRoute', 'a/docs')).spec.upstream.external.url).toBe(docs.url)
    await page.close()
  })

  test('a Team is edited, and its plan says who gains and who loses', async () => {
    const page = await open('/teams?search=leaver')
    await link(row(page, 'staff'), 'Edit').click()
    await page.getByRole('textbox', { name: 'Members', exact: true }).fill('user:joiner')
    expect(await reviewPlan(page)).toMatch(
      /Gains access 1 subject user:joiner.*Loses access 1 subject user:leaver/,
    )
    await applyPlan(page)
    expect(await mayConnect('a/docs', 'joiner')).toBe(true)
    expect(await mayConnect('a/docs', 'leaver')).toBe(false)
    await page.close()
  })

  test('a plan for 1,200 people counts them all, and keeps the count and Apply in view', async () => {
    await stack.apply(grant('a/crowd', 'docs', ['team:crowd']))
    const page = await open('/teams', phone)
    await link(page, 'New Team').click()
    await page.getByLabel('Name', { exact: true }).fill('crowd')
    const members = Array.from({ length: 1200 }, (_, index) => `user:person-${index}@example.com`)
    await page.getByRole('textbox', { name: 'Members', exact: true }).fill(members.join('\n'))
    expect(await reviewPlan(page)).toContain('Gains access at least 1,200 subjects')
    for (const shown of [page.getByRole('heading', { name: 'Gains access' }), button(page, 'Apply')]) {
      const { y, height } = await shown.boundingBox()
      expect(y + height).toBeLessThan(phone.viewport.height)
    }
    const warning = page.getByRole('listitem').filter({ hasText: 'check their spelling' })
    expect(await warning.innerText()).not.toContain('person-25@')
    await button(warning, 'Show all').click()
    await warning.getByText('person-25@').waitFor()
    await page.close()
  })

  test("the live log's rows hold still under the pointer", async () => {
    const page = await open('/decisions')
    const top = page.getByRole('row').nth(1)
    await top.hover()
    const before = await link(top, 'Why?').getAttribute('href')
    await mayConnect('a/docs', 'newcomer')
    await page.getByText('Newer rows appear').waitFor()
    expect(await link(top, 'Why?').getAttribute('href')).toBe(before)
    await page.mouse.move(0, 0)
    await row(page, 'user:newcomer').waitFor()
    await page.close()
  })

  test('History holds still under the pointer', async () => {
    const page = await open('/history?kind=Team')
    const top = page.getByRole('article').first()
    await top.hover()
    const before = await top.getAttribute('aria-label')
    const { revision } = await stack.apply(team('latecomers', []))
    const arrived = page.getByRole('article', { name: `Revision ${revision}`, exact: true })
    await page.getByText('Newer rows appear').or(arrived).waitFor()
    expect(await top.getAttribute('aria-label')).toBe(before)
    await page.mouse.move(0, 0)
    await arrived.waitFor()
    await page.close()
  })

  test('what is wrong with a manifest, a request or a token is said in plain words', async () => {
    const detail = async (path, token = stack.endpoints.token) => {
      const headers = { authorization: `Bearer ${token}` }
      return (await (await fetch(stack.endpoints.api + path, { headers })).json()).detail
    }
    expect(await detail('/v1/revisions/abc')).toBe("the path's number must be a number")
    expect(await detail('/v1/revisions?limit=5000')).toBe('the parameter limit must be at most 1,000')
    expect(await detail('/v1/revisions?limt=5')).toBe('the query does not take limt')
    expect(await detail('/v1/decisions?verdict=no')).toBe(
      'the parameter verdict must be one of allowed, refused',
    )

    const token = await stack.token('editor', { api: true })
    const expired = await stack.token('editor', { api: true, claims: { exp: 1 } })
    expect(await detail('/v1/revisions', expired)).toBe(
      'the token has expired; sign in again, or get a new one',
    )
    expect(await detail('/v1/revisions', token.slice(0, 40))).toContain('see that it was copied whole')
    const signature = expired.split('.')[2]
    expect(await detail('/v1/revisions', token.replace(/[^.]+$/, signature))).toContain("not its issuer's")

    const wrong = grant('a/wrong', 'docs', [], { tools: 'get_doc', readOnly: 'yes' })
    const { stderr } = await run('apply -f -', { input: JSON.stringify(wrong) })
    for (const fault of [
      'spec.subjects: must not be empty',
      'spec.tools: must be a list',
      'spec.readOnly: must be true or false',
    ])
      expect(stderr).toContain(fault)
  })

  test('a route whose upstream fails, or whose tools await approval, is marked and can be filtered for', async () => {
    const page = await open('/routes')
    const listed = () => page.locator('td a.title').allInnerTexts()
    await page.getByLabel('Status').selectOption('Upstream failing')
    await eventually(async () => expect(await listed()).toEqual(['a/crashing', 'a/down', 'a/erring']))
    await row(page, 'a/down').getByText('the upstream answered 500').waitFor()
    expect((await run('get routes -n a')).stdout).toMatch(
      /crashing +True +CallsFailing .*\ndocs +True +Serving .*\ndown +True +UpstreamNotMcp .*\n.*\npinned +True +Serving +4 \(1 to approve\)/,
    )

    await link(page, 'a/crashing').click()
    await page.getByText(/All tool calls since .* have failed at the upstream/).waitFor()
    crashing.onCall = undefined
    expect((await call('a/crashing')).text).toContain('called get_doc')
    await page.locator('header').getByText('Ready', { exact: true }).waitFor()

    await page.goBack()
    await page.getByLabel('Status').selectOption('Awaiting approval')
    await eventually(async () => expect(await listed()).toEqual(['a/pinned']))
    expect((await call('a/pinned', 'alice', 'brand_new')).text).toContain('Unknown tool')
    await link(page, 'a/pinned').click()
    await link(page.locator('header'), '1 to approve').click()
    await link(row(page, 'brand_new'), 'Review change').waitFor()
    await page.close()
  })

  test('a replica that stops reporting while it serves stays listed, as silent', async () => {
    const replica = await stack.addGatewayReplica({ NATS_URL: nats.url })
    const page = await open('/gateways')
    const replicas = page
      .getByRole('region', { name: 'Replicas' })
      .getByRole('row')
      .filter({ hasText: 'Gateway' })
    await eventually(async () => (await replicas.getByText('Up to date').count()) === 2)
    nats.blackhole()
    await replicas.getByText('Silent').waitFor()
    const token = await stack.token('alice')
    expect((await postMcp(`${replica.url}/a/docs/mcp`, initialize, { token })).status).toBe(200)

    nats.restore()
    await eventually(async () => (await replicas.getByText('Up to date').count()) === 2)
    await replica.stop()
    await eventually(async () => (await replicas.count()) === 1)
    await page.close()
  })

  test('without NATS, no page says that the gateway is down, or that an unconfirmed Block is in force', async () => {
    const { routeService, tupleSyncer } = stack.services
    await routeService.stop()
    await routeService.start({ NATS_URL: nats.url })
    const page = await open('/gateways')
    // Only one that this route service has heard from can fall silent.
    for (const part of ['tool-gateway/', 'Tuple syncer'])
      await row(page, part).getByText('Up to date').waitFor()
    await tupleSyncer.stop()
    nats.blackhole()
    await page.getByText('The route service cannot reach NATS', { exact: true }).waitFor()
    await row(page, 'may still be serving').getByText('Unknown').waitFor()
    await row(page, 'still serves what it had').getByText('Silent').waitFor()
    await row(page, 'Tuple syncer').getByText('Silent').waitFor()

    await stack.client.apply(manifest('Block', 'alice', { subjects: ['user:alice'] }))
    await link(page, 'Blocks').click()
    await row(page, 'user:alice').getByText('Not confirmed', { exact: true }).waitFor()
    await eventually(() => mayConnect('a/docs', 'alice'))

    nats.restore()
    await tupleSyncer.start()
    await row(page, 'user:alice').getByText('In force').waitFor()
    expect(await mayConnect('a/docs', 'alice')).toBe(false)
    await page.close()
  })
})
