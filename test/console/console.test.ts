import { createClient } from '@toolplane/client'
import { signServiceToken } from '@toolplane/service-kit'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import {
  applyPlan,
  button,
  link,
  noBrowser,
  reviewPlan,
  row,
  seriousAxeFindings,
  settled,
  startBrowser,
} from '../support/browser.ts'
import { gatewayConfig } from '../support/caipe.ts'
import { startSample } from '../support/console-sample.ts'
import { eventually } from '../support/eventually.ts'
import { fileTools, untilToolsCount } from '../support/file-tools.ts'
import { grant, manifest, named, route } from '../support/manifests.ts'
import { initialize, toolCall } from '../support/mcp-client.ts'
import { startUpstream } from '../support/upstream.ts'

describe.skipIf(noBrowser)(`the console${noBrowser}`, () => {
  const github = '/routes/platform/github'
  let stack
  let upstream
  let other
  let apply
  let views
  let browser
  beforeAll(async () => {
    ;[{ stack, upstream, other, apply, views }, browser] = await Promise.all([startSample(), startBrowser()])
    // The timed probe would tell these of the changed tool at any moment, and so put a plan out of date.
    for (const key of ['platform/grafana', 'platform/pager', 'data/warehouse', 'support/tickets']) {
      const { name, namespace } = named(key)
      await stack.client.refreshTools(name, { namespace })
    }
  })
  afterAll(() => Promise.all([browser?.stop(), stack?.stop()]))

  const open = (path, options?) => browser.openConsole(stack, path, options)
  const statusOf = async (who, tool) =>
    (await (await stack.session('platform/github', who)).post(toolCall(tool))).status

  test('every view has an address, and no serious axe finding in light or dark', async () => {
    const { page, faults, requests } = await open('/blocks')
    await settled(page)
    for (const [address, text] of Object.values(views)) {
      await page.evaluate((to) => history.pushState(null, '', to), address)
      await page.getByText(text).first().waitFor()
      await settled(page)
      for (const colorScheme of ['light', 'dark']) {
        await page.emulateMedia({ colorScheme })
        expect.soft(await seriousAxeFindings(page), `${address} in ${colorScheme}`).toEqual([])
      }
    }
    expect(faults).toEqual([])
    expect(new Set(requests.map(({ origin }) => origin))).toEqual(new Set([stack.endpoints.api]))
    await page.close()
  }, 600_000)

  test('a refused call is explained, allowed for an hour, and refused again after a rollback', async () => {
    const { page } = await open('/decisions?verdict=refused')
    await settled(page)
    expect(page.url()).not.toContain('token')
    expect(await statusOf('user:bob', 'create_issue')).toBe(403)
    await link(row(page, 'user:bob'), 'Why?').click()
    await page.getByText('no grant gives user:bob create_issue').waitFor()

    await link(page, 'Allow this call').click()
    await page.getByLabel('Reason').fill('Filing the incident')
    expect(await reviewPlan(page)).toContain(
      'Gains access 1 subject user:bob on platform/github create_issue What',
    )
    expect(await seriousAxeFindings(page)).toEqual([])
    expect(await statusOf('user:bob', 'create_issue')).toBe(403)
    await applyPlan(page)
    expect(await statusOf('user:bob', 'create_issue')).toBe(200)
    const { items } = await stack.client.list('ToolGrant')
    const { metadata, spec } = items.find((one) => one.spec.reason === 'Filing the incident')
    expect((Date.parse(spec.expiresAt) - Date.parse(metadata.creationTimestamp)) / 3_600_000).toBeCloseTo(
      1,
      1,
    )

    await link(page, 'History').click()
    await link(
      page.getByRole('article').filter({ hasText: 'Filing the incident' }),
      'Roll back to before this',
    ).click()
    expect(await reviewPlan(page)).toContain('Loses access 1 subject user:bob')
    await applyPlan(page)
    expect(await statusOf('user:bob', 'create_issue')).toBe(403)

    await page.goto(`${stack.endpoints.api}${github}?subject=user:bob&tool=create_issue`)
    await page.getByRole('gridcell', { name: 'Not allowed' }).waitFor()
    await page.getByRole('textbox', { name: 'As of revision' }).fill(String(metadata.revision))
    await page.keyboard.press('Enter')
    await page.getByRole('gridcell', { name: 'Allowed', exact: true }).waitFor()
    expect(await link(page, 'Grant access').count()).toBe(0)
    await page.goto(`${page.url()}&open=grant&open.route=platform/github`)
    await page.getByRole('gridcell', { name: 'Allowed', exact: true }).waitFor()
    expect(await page.getByRole('dialog').count()).toBe(0)
    await page.close()
  })

  test('a grant with a rule and a prompt is written by the form, and shown as what it is', async () => {
    const upstream = stack.keep(await startUpstream({ tools: fileTools }))
    await stack.apply(route('platform/disk', upstream.url))
    await untilToolsCount(stack, 'platform/disk')
    const { page } = await open(github.replace('github', 'disk'))
    const fill = (name, text) => page.getByRole('textbox', { name, exact: true }).fill(text)
    await link(page, 'Grant access').click()
    await fill('Subjects', 'user:ivy')
    await page.getByLabel('Only those that are marked read-only').check()
    await fill('Prompts', 'summarise')
    await fill('Rules on arguments', 'path below /srv/docs')
    await button(page, 'Review plan').click()
    await page.getByText('is not an argument, one of under').waitFor()
    await fill('Rules on arguments', 'path under /srv/docs')
    expect(await reviewPlan(page)).toMatch(/read_file \(only with path under \/srv\/docs\) ?prompt:summarise/)
    await applyPlan(page)
    await page.getByRole('gridcell', { name: 'Allowed with some arguments' }).waitFor()
    await page.getByText('prompt:summarise').waitFor()
    expect(await page.getByRole('gridcell', { name: 'Allowed', exact: true }).count()).toBe(0)
    expect(await seriousAxeFindings(page)).toEqual([])
    await page.close()
    await stack.delete('ToolRoute', 'platform/disk')
  })

  test('a plan that has gone out of date is not applied', async () => {
    const { page } = await open(github)
    await link(page, 'Grant access').click()
    await page.getByRole('textbox', { name: 'Subjects', exact: true }).fill('user:gina')
    await page.getByRole('textbox', { name: 'Tools', exact: true }).fill('search_*')
    await page.getByText('Covers 2 exposed tools').waitFor()
    await reviewPlan(page)
    await apply('Meanwhile', grant('platform/meanwhile', 'github', ['user:hana']))
    await button(page, 'Apply').click()
    await page.getByText('This plan is out of date').waitFor()
    expect((await stack.post('platform/github', 'user:gina', initialize)).status).toBe(403)
    await button(page, 'Plan again').click()
    await applyPlan(page)
    expect(await statusOf('user:gina', 'search_code')).toBe(200)

    await link(page, 'Grants').click()
    await link(row(page, 'user:gina'), 'Revoke').click()
    expect(await reviewPlan(page)).toContain('Loses access 1 subject user:gina')
    await applyPlan(page)
    expect((await stack.post('platform/github', 'user:gina', initialize)).status).toBe(403)
    await page.close()
  })

  test("an agent's users are listed, and revoked one at a time", async () => {
    const mayUse = async (subject) =>
      (
        await stack.client.explain({
          subject,
          route: 'platform/github',
          tool: 'get_issue',
          agent: 'triage-bot',
        })
      ).allowed
    await apply(
      'Know the agent by its client',
      manifest('GatewayPolicy', 'tool-gateway/default', { agentClients: { bot: 'triage-bot' } }),
    )
    const { page, faults } = await open('/agents?search=erin')
    await link(row(page, 'triage-bot'), 'Revoke').click()
    await page.getByRole('checkbox', { name: 'user:erin' }).check()
    expect(await reviewPlan(page)).toContain('user:erin on platform/github, through agent triage-bot')
    await applyPlan(page)
    await page.getByText('No grant matches').waitFor()
    expect([await mayUse('user:erin'), await mayUse('user:carol')]).toEqual([false, true])

    await link(page, 'Agents').click()
    await link(row(page, 'user:carol'), 'Revoke').click()
    await reviewPlan(page)
    await applyPlan(page)
    await page.getByText('No one may use an agent').waitFor()
    expect(await mayUse('user:carol')).toBe(false)
    expect(faults).toEqual([])
    await page.close()
  })

  test('a filter, an approval, a narrowing, a block and a sync each go through their plan', async () => {
    const { page, faults } = await open(`${github}/tools`)
    await link(page, 'Edit filter').click()
    await page.getByLabel('Deny').fill('delete_*\nget_secret\nmerge_*')
    await page.getByText('Passes 20 of 24 tools').waitFor()
    expect(await reviewPlan(page)).toMatch(/user:alice .*on platform\/github merge_pull_request/)
    await applyPlan(page)
    expect(await statusOf('user:alice', 'merge_pull_request')).not.toBe(200)

    await page.getByLabel('State').selectOption('Awaiting approval')
    await link(page, 'Review change').click()
    expect(await reviewPlan(page)).toMatch(/user:alice .*on platform\/github push_files/)
    expect(await statusOf('user:alice', 'push_files')).not.toBe(200)
    await applyPlan(page)
    expect(await statusOf('user:alice', 'push_files')).toBe(200)

    await page.goto(stack.endpoints.api + views.unused[0])
    await link(row(page, 'releases'), 'Narrow').click()
    expect(await reviewPlan(page)).toContain('Loses access 1 subject service_account:ci')
    await applyPlan(page)
    expect((await stack.post('platform/github', 'service_account:ci', initialize)).status).toBe(403)

    await link(page, 'Blocks').click()
    await link(page, 'Block a subject').click()
    for (const [mistyped, cause] of [
      ['user:dana, user:erin', 'holds more than one subject'],
      ['user:Dana', 'has user:dana; block that spelling'],
    ]) {
      await page.getByRole('textbox', { name: 'Subject' }).fill(mistyped)
      await button(page, 'Review plan').click()
      await page.getByText(cause).first().waitFor()
    }
    await page.getByRole('textbox', { name: 'Subject' }).fill('user:dana')
    expect(await reviewPlan(page)).toContain('Loses access 1 subject user:dana')
    await applyPlan(page)
    expect((await stack.post('platform/github', 'user:dana', initialize)).status).toBe(403)

    await link(page, 'Gateways').click()
    await button(page, 'Discover').click()
    await link(page, 'Sync new servers').click()
    expect(await reviewPlan(page)).toContain('create ToolRoute default/calendar')
    other.answers['/config'] = gatewayConfig({ calendar: `${upstream.url}/moved` })
    await button(page, 'Apply').click()
    await page.getByText('This plan is out of date').waitFor()
    await button(page, 'Plan again').click()
    await page.getByRole('dialog').getByText(`${upstream.url}/moved`).waitFor()
    await applyPlan(page)
    await row(page, 'calendar').getByText('Existing').waitFor()
    expect(faults).toEqual([])
    await page.close()
  })

  test('the grid and its explanations work by keyboard', async () => {
    const { page } = await open(`${github}?subject=team:developers`)
    await page.getByRole('grid').waitFor()
    await page.getByLabel('Search tools').focus()
    for (const key of ['Tab', 'ArrowDown', 'End', 'ArrowLeft', 'Enter']) await page.keyboard.press(key)
    await page.getByRole('dialog').getByText('gives user:carol search_issues').waitFor()
    await page.keyboard.press('Escape')
    await page.locator('[role=grid]:focus').waitFor()
    expect(page.url()).not.toContain('open')
    await page.close()
  })

  test('HTML in names, descriptions and reasons stays text, and new routes appear unasked', async () => {
    const html = '<img src=x onerror=alert(1)><b>%41</b>.'
    const marked = stack.keep(await startUpstream({ tools: [{ name: html, description: `About ${html}` }] }))
    const { page, faults } = await open('/routes')
    await row(page, 'github').waitFor()
    await apply(
      `Because ${html}`,
      route('marked', marked.url),
      grant('marked', 'marked', [`user:${html}`], { reason: html }),
    )
    await stack.client.refreshTools('marked')
    await row(page, 'marked').getByRole('link').click()
    const shows = async (text) => {
      await page.getByText(text).first().waitFor()
      expect(await page.locator('main, [role=dialog]').locator('img, b').count()).toBe(0)
    }
    await page.getByRole('gridcell').click()
    await shows(`gives user:${html} ${html}`)
    await page.keyboard.press('Escape')
    for (const [tab, text] of Object.entries({
      Tools: `About ${html}`,
      Grants: html,
      History: `Because ${html}`,
    })) {
      await link(page.getByRole('navigation', { name: 'Route' }), tab).click()
      await shows(text)
    }
    expect(faults).toEqual([])

    await expect(page.evaluate("document.body.innerHTML = '<b>'")).rejects.toThrow('TrustedHTML')
    await eventually(() => faults.length > 0)
    await page.close()
  })

  test("another manager's route is read-only, with the manifest to copy", async () => {
    const token = await signServiceToken(stack.environment.TOOLPLANE_SERVICE_SECRET, 'chart', 'helm')
    await createClient({ url: stack.endpoints.api, token }).apply(route('charted', upstream.url))
    const { page } = await open('/routes/default/charted')
    await link(page, 'Edit filter').click()
    await page.getByLabel('Deny').fill('push_*')
    expect(await page.locator('pre').innerText()).toMatch(/toolFilter:\s+deny:\s+- push_\*/)
    expect(await button(page, 'Review plan').count()).toBe(0)
    await page.close()
  })

  test('a viewer is shown their namespace and no way to change it; a bad token is shown the door', async () => {
    const { page } = await open('/routes', { token: await stack.token('user:auditor', { api: true }) })
    await page.getByText('3 routes').waitFor()
    expect(await link(page, 'Add route').count()).toBe(0)
    await link(page, 'platform/github').click()
    await page.getByRole('grid').waitFor()
    for (const name of ['Grant access', 'Edit filter', 'Gateways'])
      expect(await link(page, name).count()).toBe(0)

    await page.goto(`${page.url()}#token=wrong`)
    await page.getByText('You are not signed in').waitFor()
    expect(await seriousAxeFindings(page)).toEqual([])
    await page.close()
  })
})
