import { limits } from '@toolplane/model'
import { appendDecisions, openDatabase } from '@toolplane/store'
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest'
import {
  applyPlan,
  button,
  link,
  noBrowser,
  reviewPlan,
  row,
  seriousAxeFindings,
  startBrowser,
} from '../support/browser.ts'
import { record, viewer } from '../support/decisions.ts'
import { eventually } from '../support/eventually.ts'
import { fileTools, under, untilToolsCount } from '../support/file-tools.ts'
import { grant, manifest, route, team } from '../support/manifests.ts'
import { initialize, rpc, toolCall } from '../support/mcp-client.ts'
import { runCommand } from '../support/run-command.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

describe.skipIf(noBrowser)(`giving, ending and finding access in the console${noBrowser}`, () => {
  let stack
  let browser
  let upstream
  let page
  let faults
  beforeAll(async () => {
    ;[stack, browser] = await Promise.all([startStack(), startBrowser()])
    upstream = stack.keep(
      await startUpstream({ tools: fileTools, prompts: [{ name: 'sum' }, { name: 'other' }] }),
    )
    await stack.apply(
      route('files', upstream.url),
      route('wiki', upstream.url, { toolFilter: { deny: ['copy_file'] } }),
      manifest('RoutePolicy', 'files', { log: { arguments: ['path'] } }),
      manifest('GatewayPolicy', 'tool-gateway/default', { agentClients: { 'bot-app': 'bot' } }),
    )
    for (const key of ['files', 'wiki']) await untilToolsCount(stack, key)
    ;({ page, faults } = await browser.openConsole(stack, '/blocks'))
    await page.getByText('No one is blocked').waitFor()
  })
  afterEach(() => expect(faults).toEqual([]))
  afterAll(() => Promise.all([browser?.stop(), stack?.stop()]))

  const go = (address) => page.evaluate((to) => history.pushState(null, '', to), address)
  const dialog = () => page.getByRole('dialog')
  const remains = () => page.getByRole('region', { name: 'What remains' })
  const fill = async (name, text) => {
    await page.getByRole('textbox', { name, exact: true }).fill(text)
    await page.keyboard.press('Enter')
  }
  const apply = async () => {
    await button(page, 'Apply').click()
    await page.getByText(/Revision \d+ is enforced/).waitFor()
  }
  const command = (...args) =>
    runCommand(args, { env: { TOOLPLANE_API: stack.endpoints.api, TOOLPLANE_TOKEN: stack.endpoints.token } })
  const asBot = { claims: { azp: 'bot-app' } }
  const read = (uri) => rpc('resources/read', { uri })
  const readFile = toolCall('read_file', { path: '/srv/a' })
  const connects = async (who) => (await stack.post('files', who, initialize)).status === 200
  const send = async (who, request, options?) => (await stack.session('files', who, options)).post(request)
  const statuses = (who, requests, options?) =>
    Promise.all(requests.map(async (request) => (await send(who, request, options)).status))

  describe('Revoke and Lift', () => {
    test('a revoke says what still gives access, and offers to end that', async () => {
      await stack.apply(
        team('sre', ['user:ann', 'user:al']),
        grant('ann-1', 'files', ['user:ann']),
        grant('ann-2', 'files', ['user:ann'], { tools: ['read_*'] }),
        grant('sre', 'files', ['team:sre'], { tools: ['read_file'] }),
      )
      await go('/routes/default/files/grants')
      await link(row(page, 'ann-1'), 'Revoke').click()
      await remains().getByText('through team:sre').waitFor()
      expect(await seriousAxeFindings(page)).toEqual([])
      await reviewPlan(page)
      await apply()
      expect(await remains().locator('p').allInnerTexts()).toEqual([
        'user:ann still has access through ToolGrant default/ann-2 (tools that match "read_*").',
        'user:ann still has access through team:sre, in ToolGrant default/sre (tools that match "read_file").',
      ])
      expect(await statuses('ann', [readFile, toolCall('write_file')])).toEqual([200, 403])

      await link(page, 'Revoke the rest for user:ann').click()
      await page.getByRole('checkbox', { name: 'out of Team sre' }).check()
      expect(await reviewPlan(page)).toContain('Loses access 1 subject user:ann')
      await apply()
      expect(await remains().count()).toBe(0)
      expect([await connects('ann'), await connects('al')]).toEqual([false, true])
    })

    test('a lift says which Block remains, and offers to lift that', async () => {
      const block = (name) => manifest('Block', name, { subjects: ['user:ben'] })
      await stack.apply(grant('ben', 'files', ['user:ben']), block('laptop'), block('phone'))
      await go('/blocks?open=unblock&open.block=laptop')
      await reviewPlan(page)
      await apply()
      await remains().getByText('user:ben is still blocked by Block phone.').waitFor()
      expect(await connects('ben')).toBe(false)
      await link(page, 'Lift the rest for user:ben').click()
      await page.getByRole('checkbox', { name: 'out of Block phone', checked: true }).waitFor()
      await reviewPlan(page)
      await applyPlan(page)
      expect(await connects('ben')).toBe(true)
    })

    test('a Block is named when its subject is granted something or blocked again, and Why? offers to lift it', async () => {
      await stack.apply(manifest('Block', 'stolen', { subjects: ['user:bo'] }))
      for (const address of ['block&open.subject=user:bo', 'team&open.team=sre']) {
        await go(`/blocks?open=${address}`)
        if (address.startsWith('team')) await dialog().getByLabel('Members').fill('user:al\nuser:bo')
        await reviewPlan(page)
        await remains().getByText('user:bo is still blocked by Block stolen.').waitFor()
      }
      await go('/blocks?open=why&open.subject=user:bo&open.route=default/files')
      await link(dialog(), 'Lift block').waitFor()
      expect(await link(dialog(), 'Block subject').count()).toBe(0)
    })

    test("a team's revoke counts the members who keep access, but not for a tenant's viewer", async () => {
      await stack.apply(team('pair', ['user:al', 'user:nobody']), viewer('default/vera', 'vera'))
      const asked = { subject: 'team:pair', route: 'default/files' }
      expect((await stack.client.accessSources(asked)).items).toMatchObject([
        { holder: 'team:sre', members: 1 },
      ])
      expect((await (await stack.clientAs('vera')).accessSources(asked)).items).toEqual([])
    })

    test("leaving a Team, an Undo and a team's revoke each say what still gives access", async () => {
      await stack.apply(
        team('desk', ['user:dan', 'user:dot', 'user:dru']),
        grant('desk', 'files', ['team:desk']),
      )
      await stack.apply(grant('dan', 'files', ['user:dan']), grant('dot', 'files', ['user:dot']))
      const { revision } = await stack.apply(grant('dan-again', 'files', ['user:dan']))
      const lines = async () => {
        await remains().waitFor()
        return remains().locator('p').allInnerTexts()
      }
      const own = (who, name) =>
        `user:${who} still has access through ToolGrant default/${name} (the whole route).`
      await go('/teams?open=team&open.team=desk')
      await dialog().getByLabel('Members').fill('user:dot')
      await reviewPlan(page)
      expect(await lines()).toEqual([own('dan', 'dan'), own('dan', 'dan-again')])
      await applyPlan(page)

      await go(`/history?open=undo&open.revision=${revision}`)
      await reviewPlan(page)
      await apply()
      expect([await lines(), await connects('dan')]).toEqual([[own('dan', 'dan')], true])

      await go('/routes?open=revoke&open.grant=default/desk')
      await page.getByRole('checkbox', { name: 'user:dot out of ToolGrant default/dot' }).check()
      await reviewPlan(page)
      await applyPlan(page)
      expect([await connects('dot'), await connects('dru')]).toEqual([false, false])
    })

    test('an allowed cell offers to revoke just the grants that give its tool', async () => {
      await stack.apply(
        grant('cy-read', 'files', ['user:cy'], { tools: ['read_file'] }),
        grant('cy-write', 'files', ['user:cy'], { tools: ['write_file'] }),
      )
      await go('/routes/default/files?subject=user:cy&tool=write_file')
      await page.getByRole('gridcell', { name: 'Allowed', exact: true }).click()
      await link(dialog(), 'Revoke').click()
      await page.getByRole('checkbox', { name: 'cy-write' }).waitFor()
      await reviewPlan(page)
      await applyPlan(page)
      expect(await statuses('cy', [readFile, toolCall('write_file')])).toEqual([200, 403])
    })

    test('the Agents page finds a person through a team', async () => {
      await stack.apply(
        team('helpers', ['user:dee']),
        manifest('AgentGrant', 'by-team', { agent: 'bot', subjects: ['team:helpers'] }),
        manifest('AgentGrant', 'unrelated', { agent: 'bot', subjects: ['team:sre'] }),
      )
      await go('/agents?search=dee')
      await row(page, 'by-team').getByText('user:dee').waitFor()
      expect(await row(page, 'unrelated').count()).toBe(0)
      await link(page, 'Revoke this member').click()
      await page.getByRole('checkbox', { name: 'user:dee out of Team helpers' }).check()
      await reviewPlan(page)
      await applyPlan(page)
      expect((await stack.get('Team', 'helpers')).spec.members).toEqual([])
    })

    test('those who were seen with a group are marked when blocked', async () => {
      await stack.apply(grant('ops', 'wiki', ['group:ops']))
      for (const who of ['eli', 'eva'])
        await (await stack.session('wiki', who, { groups: ['ops'] })).post(readFile)
      await stack.apply(manifest('Block', 'eva', { subjects: ['user:eva'] }))
      await eventually(async () => {
        const [{ seenWithGroup }] = (await stack.client.whoCan({ route: 'default/wiki' })).items
        expect(seenWithGroup).toEqual({ subjects: ['user:eli', 'user:eva'], total: 2, blocked: ['user:eva'] })
      })
    })
  })

  describe('Allow this call', () => {
    async function offer({ message }) {
      const { decisionId } = message.error.data
      await eventually(() => stack.client.decision(decisionId))
      await go(`/blocks?open=why&open.decision=${decisionId}`)
      await link(page, 'Allow this call').click()
    }
    async function accept() {
      await reviewPlan(page)
      await applyPlan(page)
    }

    test('gives one resource, and then a second beside it', async () => {
      await stack.apply(grant('fay', 'files', ['user:fay'], { tools: ['read_file'] }))
      for (const uri of ['docs://a', 'docs://b']) {
        await offer(await send('fay', read(uri)))
        await accept()
      }
      const requests = [read('docs://a'), read('docs://b'), read('docs://c'), toolCall('write_file')]
      expect(await statuses('fay', requests)).toEqual([200, 200, 403, 403])
    })

    test('asks which tool a newcomer needs, and gives that to them and to their agent', async () => {
      await offer(await stack.post('files', 'gus', initialize, asBot))
      await page.getByLabel('The tool that they need').fill('read_file')
      await button(page, 'Continue').click()
      await accept()
      for (const how of [asBot, {}])
        expect(await statuses('gus', [readFile, toolCall('write_file'), read('docs://a')], how)).toEqual([
          200, 403, 403,
        ])
    })

    test('tells an editor that the call stays refused until an admin applies the AgentGrant', async () => {
      await stack.apply(manifest('RoleGrant', 'editors', { role: 'editor', subjects: ['user:ed'] }))
      const { decisionId } = (await stack.post('files', 'ned', initialize, asBot)).message.error.data
      await eventually(() => stack.client.decision(decisionId))
      const address = `/routes?open=allow&open.decision=${decisionId}&open.tool=read_file`
      const editor = await browser.openConsole(stack, address, {
        token: await stack.token('ed', { api: true }),
      })
      expect(await reviewPlan(editor.page)).not.toContain('create AgentGrant')
      await button(editor.page, 'Apply').click()
      await editor.page.getByText(/Revision \d+ is enforced/).waitFor()
      await editor.page.getByText('The call stays refused until a cluster admin applies this.').waitFor()
      const { remedy } = await explained(await send('ned', readFile, asBot))
      expect(remedy.map(({ kind }) => kind)).toEqual(['AgentGrant'])

      const input = await editor.page.getByRole('dialog').locator('pre').innerText()
      await stack.client.apply(input, { wait: 'enforced' })
      expect(await statuses('ned', [readFile, toolCall('write_file')], asBot)).toEqual([200, 403])
      expect(editor.faults).toEqual([])
      await editor.page.close()
    })

    test('gives the logged value of a ruled argument, and no other', async () => {
      await stack.apply(
        grant('hal', 'files', ['user:hal'], { tools: ['read_file'], arguments: under('/srv') }),
      )
      const calls = ['/etc/motd', '/etc/shadow'].map((path) => toolCall('read_file', { path }))
      await offer(await send('hal', calls[0]))
      await accept()
      expect(await statuses('hal', calls)).toEqual([200, 403])
    })

    const explained = async ({ message }) =>
      eventually(() => stack.client.explainDecision(message.error.data.decisionId, { now: true }))

    test('gives one prompt to each party that lacks it', async () => {
      await stack.apply(grant('other-prompt', 'files', ['user:gus'], { prompts: ['other'] }))
      const [sum, other] = ['sum', 'other'].map((name) => rpc('prompts/get', { name }))
      const { remedy } = await explained(await send('gus', sum, asBot))
      expect(remedy.map(({ spec }) => spec)).toEqual(
        ['agent:bot', 'user:gus'].map((subject) => ({
          route: 'files',
          subjects: [subject],
          prompts: ['sum'],
        })),
      )
      await stack.apply(remedy)
      expect(await statuses('gus', [sum, other], asBot)).toEqual([200, 403])
    })

    test('suggests nothing for a name or a value that a grant would read as a wildcard', async () => {
      const rules = { tools: ['read_file'], arguments: under('/srv') }
      await stack.apply(
        grant('wil', 'files', ['user:wil'], rules),
        grant('wes', 'files', ['user:wes'], { tools: ['read_file'] }),
      )
      for (const request of [toolCall('????_file'), read('docs://******')]) {
        const { allowed, remedy, notes } = await explained(await send('wes', request))
        expect([allowed, remedy, notes.map(({ code }) => code)]).toEqual([false, undefined, ['wildcard']])
      }
      const { remedy } = await explained(await send('wes', read('docs://a?page=2')))
      expect(remedy).toMatchObject([{ spec: { resources: ['docs://a?page=2'] } }])
      const ruled = await explained(await send('wil', toolCall('read_file', { path: '/etc/??????' })))
      expect([ruled.allowed, ruled.remedy]).toEqual([false, undefined])
    })

    test('suggests nothing where the log lacks a value, or has masked it', async () => {
      await stack.apply(
        grant('ida', 'files', ['user:ida'], { tools: ['read_file'], arguments: { limit: { max: 5 } } }),
      )
      for (const request of [
        toolCall('read_file', { limit: 9 }),
        read('https://docs.example/a?token=abcdef0123456789'),
      ]) {
        const { allowed, remedy, notes } = await explained(await send('ida', request))
        expect([allowed, remedy, notes.map(({ code }) => code)]).toEqual([false, undefined, ['not-logged']])
      }
    })
  })

  test('on a first day, Narrow cuts unused tools from a whole route, and keeps what is used meanwhile', async () => {
    await stack.apply(grant('jo-all', 'files', ['user:jo']))
    expect(await statuses('jo', [readFile, read('docs://a')])).toEqual([200, 200])
    await stack.client.unused({ soFar: true, catchUp: true })
    await go(`/unused?since=${new Date(Date.now() - 2 * 86_400_000).toISOString().slice(0, 10)}`)
    await page.getByText('The decision log reaches back only to').waitFor()
    await link(row(page, 'jo-all'), 'Narrow').click()
    await dialog().getByText('read_many').waitFor()
    await send('jo', toolCall('read_many'))
    expect(await reviewPlan(page)).toMatch(
      /Loses access.*write_file.*user:jo will lose all prompts, and all resources but docs:\/\/a/,
    )
    await send('jo', toolCall('write_file'))
    await button(page, 'Apply').click()
    await page.getByText('has been used since').waitFor()
    await button(page, 'Plan again').click()
    await apply()
    await page.getByText('The log shows no use of what was cut').waitFor()
    const kept = [readFile, toolCall('read_many'), toolCall('write_file'), read('docs://a')]
    expect(await statuses('jo', kept)).toEqual([200, 200, 200, 200])
    expect(await statuses('jo', [toolCall('copy_file'), read('docs://b')])).toEqual([403, 403])
  })

  test('Narrow tells of a call that was made after its last look, and offers to undo the cut', async () => {
    await stack.apply(grant('lin-all', 'files', ['user:lin']))
    await send('lin', readFile)
    await stack.client.unused({ soFar: true, catchUp: true })
    await go('/unused?open=narrow&open.route=default/files&open.name=lin-all')
    await reviewPlan(page)
    const write = [toolCall('write_file')]
    const callFirst = (held) => statuses('lin', write).then(() => held.continue())
    await page.route('**/v1/apply*', callFirst, { times: 1 })
    await apply()
    const warning = dialog().getByRole('alert')
    expect(await warning.innerText()).toMatch(/used while you applied this\s+write_file\s+Undo/)
    expect(await statuses('lin', write)).toEqual([403])
    await link(warning, 'Undo').click()
    await page.getByText('It takes back all of revision').waitFor()
    await reviewPlan(page)
    await applyPlan(page)
    expect(await statuses('lin', write)).toEqual([200])
  })

  test('the command cuts a new grant down to its resources, however many requests its route has had', async () => {
    await stack.apply(route('busy/app', upstream.url), grant('busy/all', 'app', ['user:mo']))
    await untilToolsCount(stack, 'busy/app')
    const made = (fields) => record({ route: 'busy/app', caller: 'user:mo', ...fields })
    const reading = (resource, more?) =>
      made({ method: 'resources/read', tool: undefined, resource, ...more })
    const decisions = [
      made({ tool: 'read_file' }),
      reading('docs://rare'),
      reading('docs://refused', { allowed: false }),
      reading('docs://elsewhere', { route: 'busy/other' }),
      ...Array.from({ length: limits.requestsPerNarrowing }, () => reading('docs://often')),
    ]
    const database = await openDatabase(stack.environment)
    await appendDecisions(database.db, { bridge: 'busy', decisions }).finally(() => database.close())
    const { stdout } = await command('unused', '--so-far', '--route', 'busy/app', '-o', 'json')
    expect(JSON.parse(stdout).items.map(({ narrower }) => narrower.spec)).toEqual([
      {
        route: 'app',
        subjects: ['user:mo'],
        tools: ['read_file'],
        resources: ['docs://often', 'docs://rare'],
      },
    ])
  })

  test('Narrow names the unused tools that it cannot cut', async () => {
    await stack.apply(grant('kai-all', 'files', ['user:kai', 'user:idle']))
    for (const request of [readFile, rpc('vendor/own')]) await send('kai', request)
    await stack.client.unused({ soFar: true, catchUp: true })
    await go('/unused?open=narrow&open.route=default/files&open.name=kai-all')
    expect(await reviewPlan(page)).toMatch(
      /These unused tools stay ?copy_file ?read_many ?write_file .* only a grant of the whole route/,
    )
  })

  test('totals end at the viewed revision, and follow the filters', async () => {
    await stack.apply(
      route('counted', upstream.url),
      grant('counted', 'counted', ['user:lou'], { tools: ['read_file'] }),
    )
    const call = async (...requests) => {
      const session = await stack.session('counted', 'lou')
      for (const request of requests) await session.post(request)
    }
    await call(readFile, readFile, toolCall('write_file'))
    const { revision } = await stack.apply(team('meanwhile', ['user:lou']))
    await call(readFile, readFile, readFile)
    const logged = async (filter) =>
      (await stack.client.decisions({ route: 'default/counted', ...filter })).items
    await eventually(async () => (await logged({ tool: 'read_file' })).length === 5)
    const totals = async (search, expected) => {
      await go(`/routes/default/counted/decisions?${search}`)
      await page.locator('.totals').getByText(`${expected} allowed`, { exact: true }).waitFor()
    }
    const { time } = await stack.client.revision(revision)
    await totals(`asOf=${revision}`, (await logged({ until: time, verdict: 'allowed' })).length)
    await page.getByText('1 refused', { exact: true }).waitFor()
    await totals('tool=read_file', 5)
    await totals(`tool=read_file&asOf=${revision}`, 2)
    await page.getByText('0 refused', { exact: true }).waitFor()
  })

  test('the route search finds a filtered tool, now and in the past', async () => {
    const { revision } = await stack.apply(route('wiki', upstream.url, { toolFilter: { deny: ['copy_*'] } }))
    for (const past of ['', `&asOf=${revision}`]) {
      await go(`/routes?search=no-such-tool${past}`)
      await page.getByText('No route matches').waitFor()
      await go(`/routes?search=copy_file${past}`)
      await row(page, 'wiki').waitFor()
    }
  })

  describe('History', () => {
    const revisions = {}
    const shown = (expected) =>
      eventually(async () => {
        const headings = await page.getByRole('article').getByRole('heading').allInnerTexts()
        expect(headings.map((text) => text.replace(/^#\d+ /, ''))).toEqual(expected)
      })
    beforeAll(async () => {
      const writes = {
        team: team('crew', ['user:lee', 'user:max']),
        grant: grant('t/crew', 'app', ['team:crew']),
        stranger: manifest('Block', 'stranger', { subjects: ['user:stranger'] }),
        leaves: team('crew', ['user:max']),
        gone: manifest('Block', 'gone', { subjects: ['user:lee'] }),
        blocked: manifest('Block', 'secret-name', { subjects: ['user:max', 'user:secret'] }),
        revoked: grant('t/crew', 'app', ['user:someone']),
        afterwards: team('crew', ['user:max', 'user:new']),
      }
      for (const [reason, object] of Object.entries(writes))
        revisions[reason] = (await stack.client.apply(object, { reason })).revision
    })

    test("a route's has the Team and Block changes that bore on it, and no others", async () => {
      await go('/routes/t/app/history')
      await shown(['revoked', 'blocked', 'leaves', 'grant'])
    })

    test('a tenant learns from those only who came or went', async () => {
      await stack.apply(viewer('t/tess', 'tess'))
      const tess = await stack.clientAs('tess')
      const { items } = await tess.history({ route: 't/app' })
      expect(items.slice(1, 3).map(({ kind, diff }) => [kind, diff])).toEqual([
        ['Block', [{ field: 'spec.subjects', after: ['user:max'] }]],
        ['Team', [{ field: 'spec.members', added: [], removed: ['user:lee'] }]],
      ])
      expect(JSON.stringify(items)).not.toContain('secret')
      for (const probe of [
        { name: 'secret-name' },
        { subject: 'user:secret' },
        { kind: 'Block', actor: items[0].actor },
      ])
        expect((await tess.history({ route: 't/app', ...probe })).items).toEqual([])
      const ofMax = (await tess.history({ subject: 'user:max' })).items
      expect(ofMax.map(({ kind, reason }) => `${kind} ${reason}`)).toEqual([
        'ToolGrant revoked',
        'ToolGrant grant',
      ])
    })

    test("the command finds what changed for a subject's Teams while it was in them", async () => {
      const reasons = async (subject) =>
        JSON.parse((await command('history', '--subject', subject, '-o', 'json')).stdout).items.map(
          ({ reason }) => reason,
        )
      expect(await Promise.all(['user:lee', 'user:new'].map(reasons))).toEqual([
        ['gone', 'leaves', 'grant', 'team'],
        ['afterwards'],
      ])
    })

    test('it filters by subject, object and date, and opens at the viewed revision', async () => {
      await go('/history')
      await fill('Subject', 'user:max')
      await shown(['revoked', 'blocked', 'grant', 'team'])
      await fill('Subject', '')
      await fill('Object', 't/crew')
      await shown(['revoked', 'grant'])
      const { time } = await stack.client.revision(revisions.grant)
      const dayOf = (days) => new Date(Date.parse(time) + days * 86_400_000).toLocaleDateString('sv')
      await fill('To', dayOf(-1))
      await page.getByText('No changes match').waitFor()
      await fill('To', dayOf(0))
      await page.getByRole('article', { name: `Revision ${revisions.grant}` }).waitFor()
      await fill('From', dayOf(2))
      await page.getByText('No changes match').waitFor()

      await go(`/history?kind=Team&object=crew&asOf=${revisions.gone}`)
      await shown(['leaves', 'team'])
      await page.getByLabel('Revisions').selectOption('With later changes')
      await shown(['afterwards', 'leaves', 'team'])
    })
  })

  test('a fault is named by what was typed, in a form, a filter and the command', async () => {
    await go('/teams?open=team&open.team=doomed')
    await dialog().getByText('Team doomed does not exist now').waitFor()
    await dialog().getByLabel('Members').fill('user:al\nbob')
    await button(page, 'Review plan').click()
    expect(await dialog().getByRole('alert').locator('p').innerText()).toMatch(
      /^Members, entry 2: must be one of /,
    )
    page.once('dialog', (question) => question.dismiss())
    await page.keyboard.press('Escape')
    expect(await dialog().getByLabel('Members').inputValue()).toBe('user:al\nbob')

    await go('/history?from=2027-02-31')
    await page.getByText('From must be a date in the calendar').waitFor()
    const { stderr } = await command('grant', 'user:al', 'files', '--tools', 'read_file', 'x'.repeat(2000))
    expect(stderr).toMatch(/^error: tools, entry 2: must have at most/)
  })

  test('Add route can hide the first tools until they are approved', async () => {
    await go('/routes?open=route')
    await dialog().getByLabel('Name', { exact: true }).fill('unseen')
    await dialog().getByLabel('URL').fill(upstream.url)
    for (const label of ['Hide a new or changed tool', 'Hide its first tools too'])
      await page.getByLabel(label).check()
    expect(await reviewPlan(page)).not.toContain('This approves, unseen')
    await applyPlan(page)
    await stack.client.refreshTools('unseen', { wait: 'enforced' })
    expect((await stack.client.toolDiff('unseen')).items.map(({ name }) => name)).toContain('read_file')
  })

  test('a long list of names opens, and Connect says where a token comes from', async () => {
    await stack.apply(
      grant(
        'many',
        'wiki',
        Array.from({ length: 12 }, (_, n) => `user:u${n}`),
      ),
    )
    await go('/routes/default/wiki/grants')
    await button(page, '+6 more').click()
    await row(page, 'many').getByText('user:u11').waitFor()
    await link(page, 'Connect').click()
    await page.getByText(/YOUR_TOKEN is an access token.*toolplane dev token/).waitFor()
  })
})
