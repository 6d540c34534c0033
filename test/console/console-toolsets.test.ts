import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { applyPlan, button, link, noBrowser, reviewPlan, row, startBrowser } from '../support/browser.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { connectMcp, toolNames } from '../support/mcp-client.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

describe.skipIf(noBrowser)(`Toolsets in the console${noBrowser}`, () => {
  let stack
  let browser
  beforeAll(async () => {
    ;[stack, browser] = await Promise.all([startStack(), startBrowser()])
    const upstream = stack.keep(await startUpstream({ tools: [{ name: 'get' }] }))
    await stack.apply(
      ...['a/docs', 'a/wiki', 'hush/docs'].flatMap((key) => [
        route(key, upstream.url),
        grant(key, key.split('/')[1], ['user:alice']),
      ]),
      manifest('RoleGrant', 'a/editors', { role: 'editor', subjects: ['user:editor'] }),
    )
    for (const name of ['docs', 'wiki'])
      await stack.client.refreshTools(name, { namespace: 'a', wait: 'enforced' })
  })
  afterAll(() => Promise.all([browser?.stop(), stack?.stop()]))

  const openAsEditor = async (path) =>
    browser.openConsole(stack, path, { token: await stack.token('editor', { api: true }) })
  const entryOn = async (page) => JSON.parse(await page.locator('pre').first().innerText()).mcpServers

  async function asAlice(url) {
    const client = await connectMcp(url, { token: await stack.token('alice') })
    onTestFinished(() => client.close())
    return client
  }

  test("a namespace's editor creates one, pastes its entry, edits it and deletes it", async () => {
    const { page, faults } = await openAsEditor('/toolsets')
    expect(await entryOn(page)).toMatchObject({ toolplane: { url: `${stack.endpoints.gateway}/mcp` } })
    await link(page, 'New Toolset').click()
    await page.getByLabel('Name', { exact: true }).fill('support')
    await page.getByRole('textbox', { name: 'Routes' }).fill('docs\n absent ')
    expect(await reviewPlan(page)).toMatch(/No one gains anything.*a\/docs joins a\/support What/)
    await applyPlan(page)

    await row(page, 'Ready').getByRole('link', { name: 'a/support' }).click()
    await row(page, 'a/absent').getByText('No match').waitFor()
    const { url } = (await entryOn(page))['a-support']
    const client = await asAlice(url)
    expect(await toolNames(client)).toEqual(['a_docs__get'])
    await client.callTool({ name: 'a_docs__get' })

    await link(page, 'Edit').click()
    await page.getByRole('textbox', { name: 'Routes' }).fill('wiki\nhush/*')
    expect(await reviewPlan(page)).toMatch(
      /nothing\. a\/wiki joins a\/support a\/docs leaves a\/support What/,
    )
    await applyPlan(page)
    await row(page, 'a/wiki').getByText('Held').waitFor()
    expect(await page.locator('main').innerText()).not.toContain('hush/docs')
    expect(await toolNames(await asAlice(url))).toContain('a_wiki__get')

    await (await stack.mcp('a/wiki', 'alice')).callTool({ name: 'get' })
    await link(page, 'Decisions').click()
    await row(page, 'a/wiki').first().waitFor()
    await page.goBack()
    await link(page, 'Its decisions').click()
    await row(page, 'a/docs').first().waitFor()
    expect(await page.getByRole('row').filter({ hasNotText: 'a/support' }).count()).toBe(1)
    await link(row(page, 'a/docs').first(), 'a/support').click()

    await link(page, 'Delete').click()
    await reviewPlan(page)
    await applyPlan(page)
    await page.getByText('does not exist').waitFor()
    await expect(asAlice(url)).rejects.toMatchObject({ status: 404 })
    expect(faults).toEqual([])
  })

  test('a new Toolset never replaces one of the same name', async () => {
    const create = (name) => stack.apply(manifest('Toolset', `a/${name}`, { routes: ['docs'] }))
    await create('before')
    const { page } = await openAsEditor('/toolsets?open=toolset')
    await page.getByLabel('Name', { exact: true }).fill('before')
    await button(page, 'Review plan').click()
    await page.getByText('Toolset a/before exists').waitFor()

    await page.getByLabel('Name', { exact: true }).fill('meanwhile')
    await reviewPlan(page)
    await create('meanwhile')
    await button(page, 'Apply').click()
    await button(page, 'Plan again').click()
    await page.getByText('Toolset a/meanwhile exists').waitFor()
    expect((await stack.get('Toolset', 'a/meanwhile')).spec).toEqual({ routes: ['docs'] })
  })
})
