import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { applyPlan, link, noBrowser, reviewPlan, row, startBrowser } from '../support/browser.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { rpc, toolCall } from '../support/mcp-client.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

describe.skipIf(noBrowser)(`what calls touched, and pinned prompts, in the console${noBrowser}`, () => {
  let stack
  let browser
  let upstream
  let session
  beforeAll(async () => {
    ;[stack, browser] = await Promise.all([startStack(), startBrowser()])
    upstream = stack.keep(
      await startUpstream({ tools: ['triage'], prompts: [{ name: 'triage' }], instructions: 'Be brief.' }),
    )
    await stack.apply(
      route('docs', upstream.url),
      grant('docs', 'docs', ['user:alice']),
      manifest('RoutePolicy', 'docs', {
        pinTools: true,
        rateLimits: [{ calls: 60, per: '1m' }],
        log: { arguments: ['path'], outcome: true },
      }),
    )
    await stack.client.refreshTools('docs', { wait: 'enforced' })
    session = await stack.session('docs', 'alice')
  })
  afterAll(() => Promise.all([browser?.stop(), stack?.stop()]))

  test('the log shows arguments, outcomes and resources as text, and is searched by them', async () => {
    for (const path of ['/a/<b>.md', '/other.md']) await session.post(toolCall('triage', { path }))
    await session.post(rpc('resources/read', { uri: 'docs://leave' }))
    const { page, faults } = await browser.openConsole(stack, '/routes/default/docs/decisions')
    await page.getByText('60 per 1m by caller').waitFor()
    await row(page, 'docs://leave resources/read').waitFor()
    await page.getByLabel('Argument').fill('path=/a/<b>.md')
    await page.keyboard.press('Enter')
    await row(page, '/other.md').waitFor({ state: 'detached' })
    await row(page, 'path=/a/<b>.md')
      .getByText(/Succeeded in \d+ ms/)
      .waitFor()
    expect(faults).toEqual([])
  })

  test('a changed prompt is reviewed and approved apart from the tool of its name', async () => {
    upstream.prompts = [{ name: 'triage', description: 'Reworded.' }]
    await stack.client.refreshTools('docs', { wait: 'enforced' })
    const get = async () => (await session.post(rpc('prompts/get', { name: 'triage' }))).status
    const { page, faults } = await browser.openConsole(stack, '/routes/default/docs/tools')
    await link(row(page, 'Prompt'), 'Review change').waitFor()
    await link(row(page, 'Prompt'), 'Review change').click()
    await page.getByRole('dialog').getByText('Reworded.').waitFor()
    expect(await reviewPlan(page)).toContain('prompt triage')
    expect(await get()).toBe(403)
    await applyPlan(page)
    expect(await get()).toBe(200)
    expect(faults).toEqual([])
  })
})
