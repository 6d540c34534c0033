import { EventEmitter, once } from 'node:events'
import { createServer, request } from 'node:http'
import { createClient } from '@toolplane/client'
import { freePort, loopback } from '@toolplane/dev-env/ports'
import { routeService } from '@toolplane/route-service'
import { signServiceToken } from '@toolplane/service-kit'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { applyPlan, button, link, noBrowser, reviewPlan, row, startBrowser } from '../support/browser.ts'
import { eventually } from '../support/eventually.ts'
import { untilToolsCount } from '../support/file-tools.ts'
import { grant, manifest, route, team } from '../support/manifests.ts'
import { initialize, toolCall } from '../support/mcp-client.ts'
import { runCommand } from '../support/run-command.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

let stack
let upstream
let browser
beforeAll(async () => {
  ;[stack, upstream, browser] = await Promise.all([
    startStack(),
    startUpstream(),
    noBrowser ? undefined : startBrowser(),
  ])
  await stack.apply(
    route('a/docs', upstream.url),
    route('b/wiki', upstream.url),
    manifest('ClusterRoleGrant', 'admins', { role: 'admin', subjects: ['user:ada', 'user:max'] }),
    manifest('RoleGrant', 'b/editors', { role: 'editor', subjects: ['user:bea'] }),
  )
  for (const key of ['a/docs', 'b/wiki']) await untilToolsCount(stack, key)
})
afterAll(() => Promise.all([browser?.stop(), stack?.stop(), upstream?.stop()]))

async function mayCall(who, tool = 'get_doc', key = 'a/docs') {
  if ((await stack.post(key, who, initialize)).status !== 200) return false
  return (await (await stack.session(key, who)).post(toolCall(tool))).status === 200
}
const grantsTo = async (who) =>
  (await stack.client.list('ToolGrant', { limit: 1000 })).items.filter(({ spec }) =>
    spec.subjects.includes(who),
  )
const exists = (kind, key) =>
  stack.get(kind, key).then(
    () => true,
    (error) => (error.status === 404 ? false : Promise.reject(error)),
  )
const apiToken = (who, options?) => stack.token(who, { api: true, ...options })
const command = (args, { api = stack.endpoints.api, token = stack.endpoints.token } = {}) =>
  runCommand(args, { env: { TOOLPLANE_API: api, TOOLPLANE_TOKEN: token } })

describe('undo', () => {
  test('it refuses whole when an object was changed since, and works once that is undone', async () => {
    const { revision } = await stack.apply(grant('a/first', 'docs', ['user:una']), team('firsts', []))
    const later = await stack.apply(team('firsts', ['user:una']))
    const refused = await command(['undo', `${revision}`, '--yes'])
    expect(refused.stderr).toContain(`Team firsts: was changed in revision ${later.revision}`)
    expect([refused.code, await mayCall('user:una')]).toEqual([1, true])

    await stack.client.undo(later.revision)
    expect((await command(['undo', `${revision}`, '--yes'])).code).toBe(0)
    expect([await mayCall('user:una'), await exists('Team', 'firsts')]).toEqual([false, false])
    expect((await stack.client.undo(revision)).changes).toEqual([])
  })

  test("it deletes no later grant along with a route, and brings a deleted route's approvals back", async () => {
    const server = stack.keep(await startUpstream({ tools: ['get_doc'] }))
    const pins = manifest('RoutePolicy', 'a/pinned', { pinTools: true })
    const created = await stack.apply(route('a/pinned', server.url), pins)
    await untilToolsCount(stack, 'a/pinned')
    await stack.apply(grant('a/pinned', 'pinned', ['user:pia']))
    await expect(stack.client.undo(created.revision)).rejects.toThrow(
      /ToolGrant a\/pinned of revision \d+ needs/,
    )

    server.tools = ['get_doc', 'added']
    const refresh = () => stack.client.refreshTools('pinned', { namespace: 'a', wait: 'enforced' })
    await refresh()
    await stack.client.undo((await stack.delete('ToolRoute', 'a/pinned')).revision, { wait: 'enforced' })
    await refresh()
    const calls = () => Promise.all(server.tools.map((tool) => mayCall('user:pia', tool, 'a/pinned')))
    expect(await calls()).toEqual([true, false])

    const [{ after }] = (await stack.client.toolDiff('pinned', { namespace: 'a' })).items
    const approve = () =>
      stack.client.approveTools('pinned', [after.digest], {
        namespace: 'a',
        wait: 'enforced',
        idempotencyKey: 'pin',
      })
    const approval = await approve()
    expect([await calls(), await approve()]).toEqual([[true, true], approval])
    await stack.client.undo(approval.revision, { wait: 'enforced' })
    expect(await calls()).toEqual([true, false])
  })

  test("it takes a role wherever the revision changed something, and leaves other managers' objects", async () => {
    const bea = await stack.clientAs('user:bea')
    const hidden = await stack.apply(grant('a/hidden', 'docs', ['user:hal']))
    await expect(bea.undo(hidden.revision)).rejects.toMatchObject({ status: 404 })
    const both = await stack.apply(
      grant('a/both', 'docs', ['user:hal']),
      grant('b/both', 'wiki', ['user:hal']),
    )
    await expect(bea.undo(both.revision)).rejects.toMatchObject({ status: 403 })

    const token = await signServiceToken(stack.environment.TOOLPLANE_SERVICE_SECRET, 'chart', 'helm')
    const helm = createClient({ url: stack.endpoints.api, token })
    await helm.apply(grant('b/charted', 'wiki', ['user:hal']))
    const deleted = await helm.delete('ToolGrant', 'charted', { namespace: 'b' })
    await expect(bea.undo(deleted.revision)).rejects.toThrow('is managed by helm')
    expect((await grantsTo('user:hal')).length).toBe(3)
  })
})

describe('a write that is sent again', () => {
  test('gets its first answer from a replica that started later, and brings nothing back', async () => {
    const send = (client, who = 'user:ida') =>
      client.apply(grant('a/once', 'docs', [who]), { idempotencyKey: 'once', wait: 'enforced' })
    const first = await send(stack.client)
    expect(first.access.gained).not.toEqual([])
    await stack.delete('ToolGrant', 'a/once')

    const address = `${loopback}:${await freePort()}`
    const replica = await stack.addService(routeService, { TOOLPLANE_API_ADDRESS: address })
    const other = createClient({ url: `http://${address}`, token: stack.endpoints.token })
    await expect.poll(() => replica.running.unready(), { timeout: 30_000 }).toBeUndefined()
    expect(await send(other)).toEqual(first)
    expect(await mayCall('user:ida')).toBe(false)
    await expect(send(other, 'user:other')).rejects.toMatchObject({ status: 422 })
    const storedBy = async (client) => (await client.revisions({ idempotencyKey: 'once' })).items
    expect(await storedBy(other)).toMatchObject([{ revision: first.revision }])
    expect(await storedBy(await stack.clientAs('user:ada'))).toEqual([])
    expect((await send(await stack.clientAs('user:ada'))).revision).toBeGreaterThan(first.revision)

    await stack.apply(
      manifest('RequestPolicy', 'a/ask', {
        route: 'docs',
        tools: ['get_*'],
        requesters: ['user:rex'],
        approvers: ['user:ada'],
        maxDuration: '1h',
      }),
    )
    const token = await apiToken('user:rex')
    const asked = { route: 'a/docs', tools: ['get_doc'], duration: '1h', reason: 'Reading' }
    const ask = (url) => createClient({ url, token }).requests.ask(asked, { idempotencyKey: 'ask' })
    const [one, two] = await Promise.all([ask(stack.endpoints.api), ask(`http://${address}`)])
    expect(two).toEqual(one)
    expect((await (await stack.clientAs('user:rex')).requests.list()).items.length).toBe(1)
    await replica.stop()
  })

  test('is answered as a PUT and a DELETE were, and with its changes alone once many have followed', async () => {
    const put = () => stack.client.put(team('put', []), { idempotencyKey: 'put', ifAbsent: true })
    const remove = () => stack.client.delete('Team', 'put', { idempotencyKey: 'delete' })
    const [{ metadata }, removed] = [await put(), await remove()]
    expect([(await put()).metadata, await remove()]).toEqual([metadata, removed])

    const teams = Array.from({ length: 201 }, (_, index) => team(`later-${index}`, []))
    await stack.client.undo((await stack.client.apply(teams)).revision)
    const { revision, changes } = removed
    expect(await remove()).toMatchObject({ revision, changes, warnings: [{ code: 'repeated' }] })
  })

  test('tells the command what became of it, when its answer is lost', async () => {
    let lost = 0
    const proxy = createServer((incoming, outgoing) => {
      const { method, headers, url } = incoming
      const passed = request(stack.endpoints.api + url, { method, headers }, (answer) => {
        if (!headers['idempotency-key'] || lost === 2)
          return answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers))
        lost++
        answer.resume()
        outgoing.destroy()
      })
      incoming.pipe(passed)
    })
    await once(proxy.listen(0, loopback), 'listening')
    stack.keep({ stop: () => proxy.close() })
    const api = `http://${loopback}:${proxy.address().port}`
    const { code, stdout } = await command(['grant', 'user:cal', 'a/docs'], { api })
    const [{ metadata }] = await grantsTo('user:cal')
    expect(stdout).toContain(`created\nRevision ${metadata.revision} is enforced.`)
    expect([code, lost, metadata.generation]).toEqual([0, 2, 1])
  })

  test('is not called failed when the sender is refused before it can find out', async () => {
    const tokens = [stack.endpoints.token, await apiToken('user:ada', { lifetimeSeconds: -60 })]
    async function losing(url, init) {
      const answer = await fetch(url, init)
      return answer.ok ? Promise.reject(new TypeError('Failed to fetch')) : answer
    }
    const client = createClient({ url: stack.endpoints.api, token: () => tokens.shift(), fetch: losing })
    await expect(client.apply(team('unknown', []))).rejects.toThrow('may or may not be stored')
    expect(await exists('Team', 'unknown')).toBe(true)
  })
})

test('the command asks before an admin blocks themselves', async () => {
  const { code, stderr } = await command(['block', 'user:ada'], { token: await apiToken('user:ada') })
  expect([code, stderr]).toEqual([2, expect.stringContaining('this blocks you, user:ada')])
  expect((await stack.client.list('Block')).items).toEqual([])
})

test('a plan that lifts a Block goes stale as any other does', async () => {
  const block = (...subjects) => manifest('Block', 'pair', { subjects })
  const { revision: plannedAt } = await stack.apply(block('user:lu', 'user:li'))
  await stack.apply(grant('a/lu', 'docs', ['user:lu']))
  await expect(stack.client.apply(block('user:li'), { plannedAt })).rejects.toMatchObject({ status: 409 })
  expect(await mayCall('user:lu')).toBe(false)
})

describe.skipIf(noBrowser)(`a change in the console${noBrowser}`, () => {
  const open = (path, options?) => browser.openConsole(stack, path, options)
  const box = (page, name) => page.getByRole('textbox', { name, exact: true })
  const shows = (page, text) => page.getByText(text).first().waitFor()
  const isWrite = ({ pathname, searchParams }) => pathname === '/v1/apply' && !searchParams.has('dryRun')
  const grantPanel = '/routes/a/docs?open=grant&open.route=a/docs'

  async function describeGrant(page, who) {
    await box(page, 'Subjects').fill(who)
    await box(page, 'Tools').fill('get_doc')
  }
  async function hold(page, requests) {
    const gate = new EventEmitter()
    const opened = once(gate, 'open')
    await page.route(requests, (held) => opened.then(() => held.continue()))
    return () => gate.emit('open')
  }
  async function expireSignIn(page) {
    const expired = await apiToken('user:ada', { lifetimeSeconds: -60 })
    await page.evaluate((token) => sessionStorage.setItem('toolplane.token', token), expired)
  }
  async function signIn(page, who) {
    await page.getByLabel('API token').fill(await apiToken(who))
    await button(page, 'Sign in').click()
  }
  async function applyAfterPlanningAgain(page) {
    await button(page, 'Apply').click()
    await button(page, 'Plan again').click()
    await applyPlan(page)
  }

  test('Undo takes back all of a large revision from a filtered history, and keeps a later one', async () => {
    const narrow = grant('a/crew', 'docs', ['team:crew'], { tools: ['get_doc'] })
    await stack.apply(team('crew', ['user:old']), narrow)
    const many = Array.from({ length: 120 }, (_, index) => grant(`a/many-${index}`, 'docs', ['user:many']))
    const wide = grant('a/crew', 'docs', ['team:crew'])
    const { revision } = await stack.apply(team('crew', ['user:old', 'user:new']), wide, ...many)
    await stack.apply(grant('a/later', 'docs', ['user:later']))
    const calls = () =>
      Promise.all([
        mayCall('user:new'),
        mayCall('user:old', 'list_docs'),
        mayCall('user:old'),
        mayCall('user:later'),
      ])
    expect(await calls()).toEqual([true, true, true, true])

    const { page, faults } = await open('/history?kind=ToolGrant')
    const entry = page.getByRole('article', { name: `Revision ${revision}`, exact: true })
    await link(entry, 'Roll back to before this').click()
    expect(await page.getByLabel('Scope').inputValue()).toBe('Everything')
    await button(page, 'Cancel').click()
    await link(entry, 'Undo').click()
    await reviewPlan(page)
    await applyPlan(page)
    expect(await calls()).toEqual([false, false, true, true])
    expect([await grantsTo('user:many'), faults]).toEqual([[], []])
    await page.close()
  })

  test("a rollback from a route's page is of that route, names what it leaves, and offers Undo", async () => {
    const teamOnly = await stack.apply(team('crew', ['user:old', 'user:early']))
    const { revision } = await stack.apply(
      grant('a/scoped', 'docs', ['user:sol']),
      grant('b/scoped', 'wiki', ['user:sol']),
      team('crew', ['user:old', 'user:late']),
    )
    const calls = () =>
      Promise.all([mayCall('user:sol'), mayCall('user:sol', 'get_doc', 'b/wiki'), mayCall('user:late')])
    const { page } = await open(`/routes/a/docs?asOf=${revision - 1}`)
    await link(page, 'Roll back to here').click()
    expect(await reviewPlan(page)).toContain(`The changes to team:crew since revision ${revision - 1} stay`)

    await page.goto(`${stack.endpoints.api}/routes/a/docs/history`)
    const entry = (number) => page.getByRole('article', { name: `Revision ${number}`, exact: true })
    await link(entry(teamOnly.revision), 'Undo').waitFor()
    expect(await link(entry(teamOnly.revision), 'Roll back to before this').count()).toBe(0)
    await link(entry(revision), 'Roll back to before this').click()
    await reviewPlan(page)
    await button(page, 'Apply').click()
    await shows(page, /Revision \d+ is enforced/)
    const left = page.getByRole('region', { name: 'Not taken back' })
    await left.waitFor()
    expect((await left.locator('li strong').allInnerTexts()).sort()).toEqual(['b/scoped', 'crew'])
    expect(await calls()).toEqual([false, true, true])
    await link(left, `Undo revision ${revision}`).click()
    await shows(page, 'It takes back all of revision')
    await reviewPlan(page)
    await applyPlan(page)
    expect(await calls()).toEqual([false, false, false])
    await page.close()
  })

  test('after a lost answer it finds out that the grant is stored, once', async () => {
    const { page } = await open(grantPanel)
    await describeGrant(page, 'user:lea')
    await reviewPlan(page)
    await page.route(isWrite, (write) => write.fetch().then(() => write.abort()))
    await button(page, 'Apply').click()
    await shows(page, 'The answer was lost')
    await page.unrouteAll({ behavior: 'wait' })
    await shows(page, /Revision \d+ is enforced/)
    expect((await grantsTo('user:lea')).map(({ metadata }) => metadata.generation)).toEqual([1])
    expect(await mayCall('user:lea')).toBe(true)
    await page.close()
  })

  test('planning again after a lost answer and a reload makes no second grant', async () => {
    const { page } = await open(grantPanel)
    await describeGrant(page, 'user:dup')
    await reviewPlan(page)
    let sent = 0
    await page.route(isWrite, async (write) => {
      if (sent++ === 0) await write.fetch()
      await write.abort()
    })
    await button(page, 'Apply').click()
    await shows(page, 'The answer was lost')
    await page.reload()
    await page.unrouteAll({ behavior: 'ignoreErrors' })
    await shows(page, 'It is stored as revision')
    await reviewPlan(page)
    await applyPlan(page)
    expect((await grantsTo('user:dup')).length).toBe(1)
    await page.close()
  })

  test("a write's outcome outlasts its sender's sign-in, and is not shown meanwhile", async () => {
    const { page } = await open(grantPanel, { token: await apiToken('user:ada') })
    // The first answer is lost. The second arrives just before the sign-in page.
    for (const [who, answer] of [
      ['user:lost', (write) => write.abort()],
      ['user:brief', (write, response) => write.fulfill({ response })],
    ]) {
      await describeGrant(page, who)
      await reviewPlan(page)
      async function expiring(write) {
        const response = await write.fetch()
        await expireSignIn(page)
        await answer(write, response)
      }
      await page.route(isWrite, expiring, { times: 1 })
      await button(page, 'Apply').click()
      await shows(page, 'You are not signed in')
      expect(await page.locator('body').innerText()).not.toContain('ToolGrant')
      await signIn(page, 'user:ada')
      const [{ metadata }] = await grantsTo(who)
      await shows(page, `It is stored as revision ${metadata.revision}`)
      await eventually(() => mayCall(who))
      await button(page, 'Dismiss').click()
    }
    await page.close()
  })

  test('a second Apply that lacks the right does not deny that the first was stored', async () => {
    const { page } = await open(grantPanel)
    await describeGrant(page, 'user:twice')
    await reviewPlan(page)
    const problem = (status) => ({ status, json: { type: 'other', title: 'No', detail: 'no', status } })
    let sent = 0
    await page.route(isWrite, async (write) => {
      if (sent++ === 0) await write.fetch()
      await write.fulfill(problem(sent === 1 ? 500 : 403))
    })
    await button(page, 'Apply').click()
    await shows(page, 'It is not known whether this was stored')
    await Promise.all([
      page.waitForResponse((answer) => answer.status() === 403),
      button(page, 'Apply').click(),
    ])
    await button(page, 'Close').click()
    await shows(page, 'It is stored as revision')
    expect(await grantsTo('user:twice')).toHaveLength(1)
    await page.close()
  })

  test('leaving asks first while a Block is being sent, and a reload says that it was not stored', async () => {
    await stack.apply(grant('a/ron', 'docs', ['user:ron']))
    const { page } = await open('/blocks?open=block&open.subject=user:ron')
    await reviewPlan(page)
    await page.route(isWrite, (write) => write.abort())
    await button(page, 'Apply').click()
    await button(page, 'Close').click()
    const asked = []
    page.on('dialog', (dialog) => {
      asked.push(dialog.type())
      return dialog.type() === 'confirm' ? dialog.dismiss() : dialog.accept()
    })
    await button(page, 'Sign out').click()
    await page.getByRole('status').getByText('It is not yet known').waitFor()
    await page.reload()
    await page.getByRole('alert').getByText('It has not been stored').waitFor()
    await shows(page, 'You asked to create Block')
    expect([asked, await mayCall('user:ron')]).toEqual([['confirm', 'beforeunload'], true])
    await page.close()
  })

  test('a failure is shown after its panel has closed', async () => {
    const { page } = await open(grantPanel)
    await describeGrant(page, 'user:fay')
    await reviewPlan(page)
    const release = await hold(page, isWrite)
    await button(page, 'Apply').click()
    await button(page, 'Close').click()
    await link(page, 'Blocks').click()
    await shows(page, 'It is not yet known whether this was stored')
    await stack.apply(grant('a/meanwhile', 'docs', ['user:hal']))
    release()
    await page.getByRole('alert').getByText('Nothing was changed').waitFor()
    await shows(page, 'You asked to create ToolGrant a/docs-user-fay')
    expect(await mayCall('user:fay')).toBe(false)
    await page.close()
  })

  test("a grant's hour starts when it is stored, however long ago it was planned", async () => {
    const { page } = await open(grantPanel)
    await describeGrant(page, 'user:tim')
    await page.clock.setFixedTime(Date.now() - 2 * 3_600_000)
    expect(await reviewPlan(page)).toContain('It ends 1h after you apply')
    await page.clock.setFixedTime(Date.now())
    await applyPlan(page)
    const [{ metadata, spec }] = await grantsTo('user:tim')
    expect(Date.parse(spec.expiresAt) - Date.parse(metadata.creationTimestamp)).toBe(3_600_000)
    expect(await mayCall('user:tim')).toBe(true)
    await page.close()

    const ended = grant('a/ended', 'docs', ['user:tim'], { expiresAt: '2020-01-01T00:00:00Z' })
    const { warnings } = await stack.client.apply(ended, { dryRun: true, expiresIn: '1h' })
    expect(warnings.map(({ code }) => code)).toContain('expired')
  })

  test('the next person on a tab sees nothing that the last one read or typed', async () => {
    const { page } = await open('/routes?open=route', { token: await apiToken('user:ada') })
    await box(page, 'Name').fill('typed-by-ada')
    await page.getByText('a/docs').first().waitFor({ state: 'attached' })
    await expireSignIn(page)
    await stack.apply(team('wakes-the-page', []))
    await shows(page, 'You are not signed in')

    const release = await hold(page, '**/v1/toolroutes*')
    await signIn(page, 'user:bea')
    expect(await box(page, 'Name').inputValue()).toBe('')
    expect(await page.content()).not.toContain('a/docs')
    release()
    await box(page, 'Name').fill('by-bea')
    await box(page, 'URL').fill(upstream.url)
    await reviewPlan(page)
    await applyPlan(page)
    expect((await stack.client.history({ kind: 'ToolRoute', name: 'by-bea' })).items.at(-1).actor).toBe(
      'user:bea',
    )
    expect(await page.evaluate('JSON.stringify(sessionStorage)')).not.toContain('ada')
    await page.close()
  })

  test("Plan again succeeds after a colleague's edit, and keeps it", async () => {
    const server = stack.keep(await startUpstream())
    const shared = (...deny) => route('a/shared', server.url, { toolFilter: { deny } })
    const users = (...more) => grant('a/shared', 'shared', ['user:sam', ...more])
    await stack.apply(
      shared('x'),
      users('user:gone'),
      manifest('RoutePolicy', 'a/shared', { pinTools: true }),
    )
    await untilToolsCount(stack, 'a/shared')
    const calls = (who, ...tools) => Promise.all(tools.map((tool) => mayCall(who, tool, 'a/shared')))

    const { page, faults } = await open('/routes/a/shared/tools')
    await link(page, 'Edit filter').click()
    await page.getByLabel('Deny').fill('x\nget_secret')
    await stack.apply(shared('x', 'list_docs'))
    await button(page, 'Review plan').click()
    await button(page, 'Plan again').click()
    await button(page, 'Apply').waitFor()
    await stack.apply(shared('x', 'delete_doc'))
    await applyAfterPlanningAgain(page)
    expect(await calls('user:sam', 'get_secret', 'delete_doc', 'list_docs')).toEqual([false, false, true])

    async function redefine(description) {
      server.tools = [{ name: 'get_doc', description }]
      await stack.client.refreshTools('shared', { namespace: 'a', wait: 'enforced' })
    }
    await redefine('Second wording')
    await link(row(page, 'get_doc'), 'Review change').click()
    await reviewPlan(page)
    await redefine('Third wording')
    await button(page, 'Apply').click()
    await button(page, 'Plan again').click()
    await shows(page, 'The definition has changed again')
    await page.getByRole('dialog').getByText('Third').waitFor()
    expect(await calls('user:sam', 'get_doc')).toEqual([false])
    await reviewPlan(page)
    await applyPlan(page)

    await link(page, 'Grants').click()
    await link(row(page, 'user:gone'), 'Revoke').click()
    await page.getByRole('checkbox', { name: 'user:gone', exact: true }).check()
    await reviewPlan(page)
    await stack.apply(users('user:gone', 'user:joined'))
    await applyAfterPlanningAgain(page)
    const left = await Promise.all(['sam', 'gone', 'joined'].map((id) => calls(`user:${id}`, 'get_doc')))
    expect([left.flat(), faults]).toEqual([[true, false, true], []])
    await page.close()
  })

  test('Plan again joins no two filters that would together expose more than either', async () => {
    const filtered = (toolFilter) => route('a/joined', upstream.url, { toolFilter })
    await stack.apply(filtered({}), grant('a/joined', 'joined', ['user:joy']))
    await untilToolsCount(stack, 'a/joined')
    const calls = () =>
      Promise.all(['get_doc', 'list_docs', 'delete_doc'].map((tool) => mayCall('user:joy', tool, 'a/joined')))
    const { page, faults } = await open('/routes/a/joined/tools')
    const cases = [
      [{ deny: ['delete_*', '*_doc'] }, ['Deny', 'delete_*'], { deny: ['*_doc'] }],
      [{ allow: ['get_*'], deny: ['delete_*'] }, ['Deny', ''], { allow: ['*'], deny: ['delete_*'] }],
      [{ allow: ['get_*', 'list_*'] }, ['Allow', 'get_*'], { allow: ['list_*'] }],
    ]
    for (const [base, [list, mine], theirs] of cases) {
      await stack.apply(filtered(base))
      await link(page, 'Edit filter').click()
      await box(page, list).fill(mine)
      await reviewPlan(page)
      await stack.apply(filtered(theirs))
      await button(page, 'Apply').click()
      await button(page, 'Plan again').click()
      await shows(page, 'Choose which of the two filters')
      expect([await button(page, 'Apply').count(), await box(page, list).inputValue()]).toEqual([0, mine])
      await button(page, 'Replace it with mine').click()
      await reviewPlan(page)
      await applyPlan(page)
      expect((await calls())[2]).toBe(false)
    }
    expect([await calls(), faults]).toEqual([[true, false, false], []])
    await link(page, 'Edit filter').click()
    await box(page, 'Allow').fill('')
    expect(await reviewPlan(page)).toContain('This empties Allow, so every tool passes')
    await page.close()
  })

  test('what was typed outlives a click outside the panel, and an expired sign-in', async () => {
    const { page } = await open(grantPanel, { token: await apiToken('user:ada') })
    await describeGrant(page, 'user:kit')
    await box(page, 'Reason').fill('Typed once')
    await page.mouse.click(300, 400)
    await reviewPlan(page)
    await page.mouse.click(300, 400)
    await button(page, 'Back').click()
    await expireSignIn(page)
    await stack.apply(team('wakes-it-again', []))
    await signIn(page, 'user:ada')
    await reviewPlan(page)
    await applyPlan(page)
    expect(await grantsTo('user:kit')).toMatchObject([{ spec: { reason: 'Typed once' } }])
    expect(await mayCall('user:kit')).toBe(true)
    await page.close()
  })

  test('a Block outlives unrelated changes; an admin is warned of their own, and then told that they are blocked', async () => {
    await stack.apply(grant('a/max', 'docs', ['user:max']))
    const { page } = await open('/blocks?open=block', { token: await apiToken('user:max') })
    await box(page, 'Subject').fill('user:hal')
    expect(await reviewPlan(page)).not.toContain('blocks you')
    await button(page, 'Back').click()
    await box(page, 'Subject').fill('user:max')
    expect(await reviewPlan(page)).toContain('This blocks you, user:max')
    await stack.apply(team('unrelated', ['user:x']), grant('b/unrelated', 'wiki', ['user:x']))
    expect(await mayCall('user:max')).toBe(true)
    await button(page, 'Apply').click()
    await shows(page, 'You are blocked')
    expect(await page.getByText('You are not signed in').count()).toBe(0)
    await stack.apply(team('after-the-block', []))
    expect(await mayCall('user:max')).toBe(false)
    await page.close()
  })
})
